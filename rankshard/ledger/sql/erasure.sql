-- name: erasure_by_id
SELECT record FROM erasures WHERE request_id = $1;

-- name: erasures_to_do
SELECT record FROM erasures WHERE is_done = 0;

-- name: store_erasure
INSERT INTO erasures (request_id, is_done, record) VALUES ($1, $2, $3)
ON CONFLICT (request_id) DO UPDATE SET is_done = excluded.is_done, record = excluded.record;

-- name: read_digest_key
SELECT digest_key, EXISTS (SELECT 1 FROM exclusions) FROM meta;

-- name: find_exclusions
-- batch: digest bytea
SELECT exclusions.digest, record FROM batch CROSS JOIN exclusions
WHERE exclusions.digest = batch.digest;

-- name: some_exclusions
SELECT digest FROM exclusions LIMIT $1;

-- name: store_exclusions
-- batch: digest bytea, serial bigint, record text
INSERT INTO exclusions (digest, serial, record) SELECT * FROM batch WHERE true
ON CONFLICT (digest) DO UPDATE SET serial = excluded.serial, record = excluded.record
WHERE exclusions.serial < excluded.serial;

-- name: last_exclusion
SELECT coalesce(max(serial), 0) FROM exclusions;

-- name: exclusions_after
SELECT digest, serial, record FROM exclusions WHERE serial > $1 ORDER BY serial LIMIT $2;

-- name: bans_after
SELECT digest, serial, record FROM exclusions WHERE serial > $1 AND record LIKE '%"ban":%'
ORDER BY serial LIMIT $2;

-- name: has_tombstones
SELECT 1 FROM heads WHERE season_uid = $1 AND part = $2 AND has_erasures = 1;

-- name: find_tombstones
-- batch: digest bytea
SELECT tombstones.digest, erased_at FROM batch CROSS JOIN tombstones
WHERE tombstones.digest = batch.digest;
