-- name: read_meta
SELECT format_version, ledger_id, database_number FROM meta;

-- name: insert_meta
INSERT INTO meta (format_version, ledger_id, database_number) VALUES ($1, $2, $3);

-- name: read_format
SELECT format_version FROM meta;

-- name: set_format_version
UPDATE meta SET format_version = $1;

-- name: set_digest_key
UPDATE meta SET digest_key = $1;

-- name: read_clock
SELECT now_us(), catalog_serial FROM meta;

-- name: draw_term
UPDATE meta SET leader_term = CASE WHEN leader_term >= $1 THEN leader_term + 1 ELSE $1 END
RETURNING leader_term;

-- name: fence
UPDATE meta SET leader_term = $1 WHERE leader_term <= $1;

-- name: lock_catalog
-- Drawn from the clock, so that a restored ledger hands out no number twice.
UPDATE meta
SET catalog_serial = CASE WHEN catalog_serial >= now_us() THEN catalog_serial + 1 ELSE now_us() END
RETURNING now_us(), catalog_serial;

-- name: skip_catalog_versions
UPDATE meta SET catalog_serial = catalog_serial + $1;

-- name: seasons_since
SELECT record FROM seasons WHERE catalog_version > $1;

-- name: unsettled_seasons
SELECT record FROM seasons WHERE is_settled = 0;

-- name: count_catalog
SELECT
    (SELECT count(*) FROM seasons WHERE is_settled = 0 AND season_id IS NOT NULL)
        + (SELECT count(*) FROM series),
    settled_seasons, forgotten_serial
FROM meta;

-- name: deleted_seasons
SELECT season_uid FROM seasons WHERE is_settled = 0 AND season_id IS NULL;

-- name: seasons_by_uids
-- batch: uid bigint
SELECT record FROM batch CROSS JOIN seasons WHERE season_uid = uid;

-- name: seasons_by_ids
-- batch: id text
SELECT record FROM batch CROSS JOIN seasons WHERE season_id = id;

-- name: uids_in_use
-- batch: uid bigint
SELECT uid FROM batch WHERE EXISTS (SELECT 1 FROM seasons WHERE season_uid = uid)
    OR EXISTS (SELECT 1 FROM series WHERE series_uid = uid);

-- name: seasons_between
-- From one id, up to another. State 0 is any.
SELECT record FROM seasons WHERE season_id >= $1 AND season_id < $2 AND CAST($3 AS bigint) IN (0, state)
ORDER BY season_id LIMIT $4;

-- name: unsettled_seasons_between
SELECT record FROM seasons
WHERE is_settled = 0 AND season_id >= $1 AND season_id < $2 AND CAST($3 AS bigint) IN (0, state)
ORDER BY season_id LIMIT $4;

-- name: season_by_uid
SELECT record FROM seasons WHERE season_uid = $1;

-- name: count_settled
-- batch: uid bigint, is_now_settled bigint
-- Before the seasons are stored.
UPDATE meta SET settled_seasons = settled_seasons + (
    SELECT coalesce(sum(is_now_settled - is_settled), 0) FROM batch CROSS JOIN seasons
    WHERE season_uid = uid
);

-- name: store_seasons
-- batch: season_uid bigint, season_id text, catalog_version bigint, state bigint, is_settled bigint, record text
INSERT INTO seasons (season_uid, season_id, catalog_version, state, is_settled, record)
SELECT * FROM batch WHERE true
ON CONFLICT (season_uid) DO UPDATE
SET season_id = excluded.season_id, catalog_version = excluded.catalog_version,
    state = excluded.state, is_settled = excluded.is_settled, record = excluded.record;

-- name: forget
UPDATE meta SET forgotten_serial = $1 WHERE forgotten_serial < $1;

-- name: series_since
SELECT record FROM series WHERE catalog_version > $1;

-- name: series_by_uids
-- batch: uid bigint
SELECT record FROM batch CROSS JOIN series WHERE series_uid = uid;

-- name: series_by_ids
-- batch: id text
SELECT record FROM batch CROSS JOIN series WHERE series_id = id;

-- name: series_between
SELECT record FROM series WHERE series_id >= $1 AND series_id < $2 ORDER BY series_id LIMIT $3;

-- name: store_series
-- batch: series_uid bigint, series_id text, catalog_version bigint, record text
INSERT INTO series (series_uid, series_id, catalog_version, record) SELECT * FROM batch WHERE true
ON CONFLICT (series_uid) DO UPDATE
SET catalog_version = excluded.catalog_version, record = excluded.record;

-- name: drop_series
DELETE FROM series WHERE series_uid = $1;

-- name: all_keys
SELECT record FROM api_keys ORDER BY name;

-- name: key_by_name
SELECT record FROM api_keys WHERE name = $1;

-- name: store_key
INSERT INTO api_keys (name, record) VALUES ($1, $2)
ON CONFLICT (name) DO UPDATE SET record = excluded.record;
