-- Statements that SQLite needs in a form of its own.

-- name: lock_schema
SELECT count(*) FROM sqlite_schema WHERE name = 'meta';

-- name: lock_meta
-- A write has the whole file to itself.
SELECT 1;

-- name: begin_era
UPDATE meta SET era = $1;

-- name: lock_heads
-- batch: of_season bigint, of_part bigint
SELECT $HEAD, now_us(), (SELECT era FROM meta) FROM batch CROSS JOIN heads
WHERE season_uid = of_season AND part = of_part;

-- name: lock_free_heads
-- batch: of_season bigint, of_part bigint
$lock_heads;

-- name: store_heads
-- batch: season_uid bigint, part bigint, position bigint, nonce bigint, count bigint, checksum bigint, sequence bigint
-- UPDATE FROM may scan every head. The rows exist, so this only ever updates.
INSERT INTO heads (season_uid, part, position, nonce, count, checksum, sequence, grace)
SELECT *, 0 FROM batch WHERE true
ON CONFLICT (season_uid, part) DO UPDATE
SET position = excluded.position, nonce = excluded.nonce, count = excluded.count,
    checksum = excluded.checksum, sequence = excluded.sequence;

-- name: find_players
-- batch: ordinal bigint, of_key bigint, of_player text
-- Each row that Python fetches gives up the interpreter lock, and may wait to get it back.
SELECT
    CAST(group_concat(ordinal) AS BLOB), CAST(group_concat(spilled) AS BLOB),
    CAST(group_concat(standing, '') AS BLOB), CAST(group_concat(length(standing)) AS BLOB),
    CAST(group_concat(recent, '') AS BLOB), CAST(group_concat(length(recent)) AS BLOB), NULL
FROM batch CROSS JOIN players WHERE partition_key = of_key AND player_id = of_player;

-- name: store_players
-- batch: partition_key bigint, player_id text, standing bytea, recent bytea, spilled bigint
INSERT INTO players (partition_key, player_id, standing, recent, spilled)
SELECT * FROM batch WHERE true
ON CONFLICT (partition_key, player_id) DO UPDATE
SET standing = excluded.standing, recent = excluded.recent, spilled = excluded.spilled;

-- name: find_spills
-- batch: ordinal bigint, of_key bigint, of_player text, of_number bigint
SELECT
    CAST(group_concat(ordinal) AS BLOB),
    CAST(group_concat(entries, '') AS BLOB), CAST(group_concat(length(entries)) AS BLOB)
FROM batch CROSS JOIN spills
WHERE partition_key = of_key AND player_id = of_player AND number = of_number;

-- name: find_blocks
-- batch: of_key bigint, of_number bigint
SELECT batch.*, body FROM batch CROSS JOIN blocks
WHERE partition_key = of_key AND number = of_number;

-- name: standings_after
SELECT CAST(group_concat(player_id || standing, char(0)) AS BLOB)
FROM (
    SELECT player_id, standing FROM players WHERE partition_key = $1 AND player_id > $2
    ORDER BY player_id LIMIT $3
);

-- name: standings_between
-- A third quicker than by a limit, which takes a subquery.
SELECT CAST(group_concat(player_id || standing, char(0)) AS BLOB) FROM players
WHERE partition_key = $1 AND player_id > $2 AND player_id <= $3;

-- name: sampled_player_after
-- At the end it gives a blob, which follows every text.
SELECT coalesce((
    SELECT player_id FROM players INDEXED BY sampled_players
    WHERE partition_key = $1 AND player_id > $2 AND is_sampled = 1
    ORDER BY player_id LIMIT 1 OFFSET $3
), x'');

-- name: sample_standings
SELECT player_id, standing FROM players INDEXED BY sampled_players
WHERE partition_key BETWEEN $1 AND $2 AND is_sampled = 1;

-- name: action_blocks_after
SELECT partition_key, number, instr(body, $4) > 0 FROM blocks INDEXED BY blocks_with_actions
WHERE actions > 0 AND (partition_key, number) > ($1, $2) AND partition_key <= $3
ORDER BY partition_key, number LIMIT $5;

-- name: drop_players
-- Given a list of keys that mix numbers and texts, SQLite would search by the first column alone.
DELETE FROM players
WHERE partition_key = (SELECT min(partition_key) FROM ($PLAYERS_TO_DROP)) AND player_id <= (
    SELECT max(player_id) FROM ($PLAYERS_TO_DROP) GROUP BY partition_key ORDER BY partition_key LIMIT 1
) RETURNING partition_key, player_id;

-- name: drop_spills
DELETE FROM spills WHERE rowid IN (
    SELECT spills.rowid FROM ($SPILLS_TO_DROP) CROSS JOIN spills
    USING (partition_key, player_id, number)
) RETURNING partition_key, player_id, number;

-- name: delete_spills
-- batch: partition_key bigint, player_id text, number bigint
DELETE FROM spills WHERE rowid IN (
    SELECT spills.rowid FROM batch CROSS JOIN spills USING (partition_key, player_id, number)
);

-- name: update_standings
-- batch: of_key bigint, of_player text, latest bytea
INSERT INTO players (partition_key, player_id, standing, recent, spilled)
SELECT of_key, of_player, latest, recent, spilled FROM batch CROSS JOIN players
WHERE partition_key = of_key AND player_id = of_player
ON CONFLICT (partition_key, player_id) DO UPDATE SET standing = excluded.standing;
