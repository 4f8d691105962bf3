-- name: insert_revisions
-- batch: season_uid bigint, revision bigint, catalog_version bigint, record text
INSERT INTO revisions (season_uid, revision, catalog_version, record) SELECT * FROM batch;

-- name: replace_revision
UPDATE revisions SET record = $3 WHERE season_uid = $1 AND revision = $2;

-- name: revisions_of_season
SELECT record FROM revisions WHERE season_uid = $1 ORDER BY revision;

-- name: revision_by_number
SELECT record FROM revisions WHERE season_uid = $1 AND revision = $2;

-- name: store_alias
INSERT INTO aliases (season_uid, alias) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: aliases_of_season
SELECT alias FROM aliases WHERE season_uid = $1;

-- name: find_alias
SELECT 1 FROM aliases WHERE season_uid = $1 AND alias = $2;

-- name: store_shift
INSERT INTO shifts (season_uid, score) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: shifts_of_season
SELECT score FROM shifts WHERE season_uid = $1;

-- name: revisions_since
SELECT catalog_version, record FROM revisions
WHERE catalog_version > $1 ORDER BY catalog_version LIMIT $2;

-- name: revisions_of_season_since
SELECT catalog_version, record FROM revisions
WHERE season_uid = $1 AND catalog_version + 0 > $2 ORDER BY revision LIMIT $3;

-- name: count_chunks
-- batch: uid bigint
SELECT uid, (SELECT count(*) FROM revision_chunks WHERE season_uid = uid) FROM batch;

-- name: store_chunks
-- batch: season_uid bigint, revision bigint, chunk bigint, delta bytea
INSERT INTO revision_chunks (season_uid, revision, chunk, delta) SELECT * FROM batch WHERE true
ON CONFLICT (season_uid, revision, chunk) DO UPDATE SET delta = excluded.delta;

-- name: list_chunks
SELECT revision, chunk FROM revision_chunks WHERE season_uid = $1 ORDER BY revision, chunk;

-- name: read_chunk
SELECT delta FROM revision_chunks WHERE season_uid = $1 AND revision = $2 AND chunk = $3;

-- name: delete_chunk
DELETE FROM revision_chunks WHERE season_uid = $1 AND revision = $2 AND chunk = $3;

-- name: read_amendments
SELECT revision, chunk, delta FROM revision_chunks
WHERE season_uid = $1 AND revision > $2 AND revision <= $3;
