-- name: read_meta
SELECT format_version, ledger_id, database_number FROM meta;

-- name: insert_meta
INSERT INTO meta (format_version, ledger_id, database_number) VALUES ($1, $2, $3);

-- name: set_format_version
UPDATE meta SET format_version = $1;

-- name: read_clock
SELECT now_us(), catalog_version FROM meta;

-- name: draw_term
UPDATE meta SET term = CASE WHEN term >= $1 THEN term + 1 ELSE $1 END RETURNING term;

-- name: fence
UPDATE meta SET term = $1 WHERE term <= $1;

-- name: lock_catalog
-- Drawn from the clock, so that a restored ledger hands out no number twice.
UPDATE meta
SET catalog_version = CASE WHEN catalog_version >= now_us() THEN catalog_version + 1 ELSE now_us() END
RETURNING now_us(), catalog_version;

-- name: seasons_since
SELECT record FROM seasons WHERE catalog_version > $1;

-- name: count_seasons
SELECT count(*) FROM seasons;

-- name: season_by_uid
SELECT record FROM seasons WHERE season_uid = $1;

-- name: season_by_id
SELECT record FROM seasons WHERE season_id = $1;

-- name: store_season
INSERT INTO seasons VALUES ($1, $2, $3, $4)
ON CONFLICT (season_uid) DO UPDATE
SET season_id = excluded.season_id, catalog_version = excluded.catalog_version,
    record = excluded.record;

-- name: all_keys
SELECT record FROM api_keys ORDER BY name;

-- name: key_by_name
SELECT record FROM api_keys WHERE name = $1;

-- name: store_key
INSERT INTO api_keys VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET record = excluded.record;
