-- Pruning and deleting.

-- name: prune_state
SELECT is_pruned, prune FROM heads WHERE season_uid = $1 LIMIT 1;

-- name: store_prune
UPDATE heads SET is_pruned = 1, prune = $2 WHERE season_uid = $1;

-- name: PLAYERS_TO_DROP
-- Players, spills and blocks go by a number of rows, the last key, and the row after which to
-- begin. PostgreSQL would otherwise step over all that has been dropped already, each time.
SELECT partition_key, player_id FROM players
WHERE partition_key <= $2 AND (partition_key, player_id) > ($3, $4)
ORDER BY partition_key, player_id LIMIT $1;

-- name: SPILLS_TO_DROP
SELECT partition_key, player_id, number FROM spills
WHERE partition_key <= $2 AND (partition_key, player_id, number) > ($3, $4, $5)
ORDER BY partition_key, player_id, number LIMIT $1;

-- name: drop_players
DELETE FROM players WHERE (partition_key, player_id) IN ($PLAYERS_TO_DROP)
RETURNING partition_key, player_id;

-- name: drop_spills
DELETE FROM spills WHERE (partition_key, player_id, number) IN ($SPILLS_TO_DROP)
RETURNING partition_key, player_id, number;

-- name: drop_blocks
DELETE FROM blocks WHERE (partition_key, number) IN (
    SELECT partition_key, number FROM blocks
    WHERE partition_key <= $2 AND (partition_key, number) > ($3, $4)
    ORDER BY partition_key, number LIMIT $1
) RETURNING partition_key, number;

-- name: drop_chunks
-- Each from here on takes a season's uid, and is run until it finds no more.
DELETE FROM revision_chunks WHERE (season_uid, revision, chunk) IN (
    SELECT season_uid, revision, chunk FROM revision_chunks WHERE season_uid = $1 LIMIT 4
);

-- name: drop_outbox
DELETE FROM outbox WHERE (season_uid, part, from_position) IN (
    SELECT season_uid, part, from_position FROM outbox WHERE season_uid = $1 LIMIT 50
);

-- name: drop_tombstones
DELETE FROM tombstones WHERE digest IN (
    SELECT digest FROM tombstones WHERE season_uid IN ($1, -CAST($1 AS bigint)) LIMIT 10000
);

-- name: drop_heads
DELETE FROM heads WHERE season_uid = $1;

-- name: drop_revisions
DELETE FROM revisions WHERE season_uid = $1;

-- name: drop_eras
DELETE FROM eras WHERE season_uid = $1;

-- name: drop_aliases
DELETE FROM aliases WHERE season_uid = $1;

-- name: drop_shifts
DELETE FROM shifts WHERE season_uid = $1;

-- name: drop_seats
DELETE FROM seats WHERE (season_uid, part, division) IN (
    SELECT season_uid, part, division FROM seats WHERE season_uid = $1 LIMIT 10000
);

-- name: drop_season
DELETE FROM seasons WHERE season_uid = $1 AND season_id IS NULL RETURNING catalog_version;
