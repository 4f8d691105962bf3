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

-- name: seasons_since
SELECT record FROM seasons WHERE catalog_version > $1;

-- name: count_seasons
SELECT count(*) FROM seasons;

-- name: season_by_uid
SELECT record FROM seasons WHERE season_uid = $1;

-- name: season_by_id
SELECT record FROM seasons WHERE season_id = $1;

-- name: store_season
INSERT INTO seasons (season_uid, season_id, catalog_version, record) VALUES ($1, $2, $3, $4)
ON CONFLICT (season_uid) DO UPDATE
SET season_id = excluded.season_id, catalog_version = excluded.catalog_version,
    record = excluded.record;

-- name: all_keys
SELECT record FROM api_keys ORDER BY name;

-- name: key_by_name
SELECT record FROM api_keys WHERE name = $1;

-- name: store_key
INSERT INTO api_keys (name, record) VALUES ($1, $2)
ON CONFLICT (name) DO UPDATE SET record = excluded.record;
