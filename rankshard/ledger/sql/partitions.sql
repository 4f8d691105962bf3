-- A statement with a `batch` line reads its rows from a table of that name and those columns.
-- One may hold the text of another, as a dollar sign and its name.

-- name: HEAD
season_uid, part, starts_at, ends_at, grace, position, nonce, count, checksum, sequence, is_sealed,
    is_pruned, has_erasures;

-- name: insert_heads
-- batch: uid bigint, number bigint, opens_at bigint, closes_at bigint, lingers bigint, series_uid bigint
INSERT INTO heads (season_uid, part, starts_at, ends_at, grace, sequence, earlier_blocks)
SELECT uid, number, opens_at, closes_at, lingers, coalesce(sequence, 0), coalesce(sequence, 0)
FROM batch LEFT JOIN heads AS journal ON journal.season_uid = series_uid AND journal.part = number
WHERE true ON CONFLICT DO NOTHING;

-- name: set_window
UPDATE heads SET ends_at = $2, grace = $3 WHERE season_uid = $1;

-- name: seal_heads
UPDATE heads SET is_sealed = 1 WHERE season_uid = $1 RETURNING position;

-- name: seal_locked_heads
-- batch: uid bigint, number bigint
UPDATE heads SET is_sealed = 1 WHERE (season_uid, part) IN (SELECT * FROM batch);

-- name: store_heads
-- batch: season_uid bigint, part bigint, position bigint, nonce bigint, count bigint, checksum bigint, sequence bigint
UPDATE heads
SET position = batch.position, nonce = batch.nonce, count = batch.count,
    checksum = batch.checksum, sequence = batch.sequence
FROM batch WHERE heads.season_uid = batch.season_uid AND heads.part = batch.part;

-- name: store_eras
-- batch: season_uid bigint, part bigint, era bigint, position bigint
INSERT INTO eras (season_uid, part, era, position) SELECT * FROM batch WHERE true
ON CONFLICT (season_uid, part, era) DO UPDATE SET position = excluded.position;

-- name: find_eras
-- batch: season_uid bigint, part bigint, era bigint
SELECT eras.season_uid, eras.part, eras.era, position FROM batch CROSS JOIN eras
WHERE eras.season_uid = batch.season_uid AND eras.part = batch.part AND eras.era = batch.era;

-- name: store_seats
-- batch: season_uid bigint, part bigint, division text, taken bigint
INSERT INTO seats (season_uid, part, division, taken) SELECT * FROM batch WHERE true
ON CONFLICT (season_uid, part, division) DO UPDATE SET taken = excluded.taken;

-- name: find_seats
-- batch: season_uid bigint, part bigint, division text
SELECT seats.season_uid, seats.part, seats.division, taken FROM batch CROSS JOIN seats
WHERE seats.season_uid = batch.season_uid AND seats.part = batch.part
    AND seats.division = batch.division;

-- name: watermarks_of_seasons
-- batch: season_uid bigint
SELECT heads.season_uid, part, position, nonce, count, checksum FROM batch CROSS JOIN heads
WHERE heads.season_uid = batch.season_uid;

-- name: watermarks_with_outbox
SELECT season_uid, part, position, nonce, count, checksum FROM heads
WHERE (season_uid, part) IN (SELECT season_uid, part FROM outbox);

-- name: watermarks_unsealed_or_with_outbox
SELECT season_uid, part, position, nonce, count, checksum FROM heads WHERE is_sealed = 0
UNION ALL
SELECT season_uid, part, position, nonce, count, checksum FROM heads
WHERE is_sealed <> 0 AND (season_uid, part) IN (SELECT season_uid, part FROM outbox);

-- name: insert_outbox
-- batch: season_uid bigint, part bigint, from_position bigint, from_nonce bigint, position bigint, nonce bigint, count bigint, checksum bigint, written_at bigint, delta bytea
INSERT INTO outbox (season_uid, part, from_position, from_nonce, position, nonce, count, checksum,
    written_at, delta)
SELECT * FROM batch;

-- name: read_outbox
-- batch: request bigint, season_uid bigint, part bigint, low bigint, high bigint
SELECT request, outbox.part, from_position, from_nonce, position, nonce, count, checksum,
    written_at, delta
FROM batch CROSS JOIN outbox
WHERE outbox.season_uid = batch.season_uid AND outbox.part = batch.part
    AND from_position >= low AND from_position < high;

-- name: trim_outbox
-- batch: season_uid bigint, part bigint, high bigint
DELETE FROM outbox WHERE (season_uid, part, from_position) IN (
    SELECT old.season_uid, old.part, old.from_position FROM batch CROSS JOIN outbox AS old
    WHERE old.season_uid = batch.season_uid AND old.part = batch.part AND old.from_position < high
);

-- name: outbox_before
SELECT 1 FROM outbox WHERE season_uid = $1 AND part = $2 AND from_position < $3 LIMIT 1;

-- name: blocks_of_season
-- In a season of a series.
SELECT earlier_blocks, sequence, is_sealed FROM heads WHERE season_uid = $1 AND part = $2;

-- name: first_blocks
-- batch: uid bigint
SELECT part, earlier_blocks FROM batch CROSS JOIN heads WHERE season_uid = uid;

-- name: last_blocks
SELECT part, sequence FROM heads WHERE season_uid = $1;
