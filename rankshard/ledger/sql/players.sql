-- Players, their lists of events, and the events' blocks. Each driver has more in its own.sql.

-- name: players_from
SELECT partition_key, player_id, standing, recent, spilled FROM players
WHERE (partition_key, player_id) >= ($1, $2) AND partition_key <= $3
ORDER BY partition_key, player_id LIMIT $4;

-- name: sample_standings
SELECT player_id, standing FROM players WHERE partition_key BETWEEN $1 AND $2 AND is_sampled = 1;

-- name: delete_player
DELETE FROM players WHERE partition_key = $1 AND player_id = $2;

-- name: spills_above
SELECT number, entries FROM spills WHERE partition_key = $1 AND player_id = $2 AND number > $3
ORDER BY number LIMIT $4;

-- name: pages_below
SELECT number, entries FROM spills
WHERE partition_key = $1 AND player_id = $2 AND number > 0 AND number < $3
ORDER BY number DESC LIMIT $4;

-- name: spills_after
SELECT partition_key, player_id, number, entries FROM spills
WHERE (partition_key, player_id, number) > ($1, $2, $3) AND partition_key <= $4
ORDER BY partition_key, player_id, number LIMIT $5;

-- name: store_spills
-- batch: partition_key bigint, player_id text, number bigint, entries bytea
INSERT INTO spills (partition_key, player_id, number, entries) SELECT * FROM batch WHERE true
ON CONFLICT (partition_key, player_id, number) DO UPDATE SET entries = excluded.entries;

-- name: delete_spills
-- batch: partition_key bigint, player_id text, number bigint
DELETE FROM spills WHERE (partition_key, player_id, number) IN (SELECT * FROM batch);

-- name: last_block
SELECT coalesce(max(number), 0) FROM blocks WHERE partition_key = $1;

-- name: blocks_after
SELECT partition_key, number, scores, actions FROM blocks
WHERE (partition_key, number) > ($1, $2) AND partition_key <= $3
ORDER BY partition_key, number LIMIT $4;

-- name: insert_blocks
-- batch: partition_key bigint, number bigint, scores bigint, actions bigint, body bytea
INSERT INTO blocks (partition_key, number, scores, actions, body) SELECT * FROM batch;

-- name: replace_blocks
-- batch: partition_key bigint, number bigint, scores bigint, actions bigint, body bytea
INSERT INTO blocks (partition_key, number, scores, actions, body) SELECT * FROM batch WHERE true
ON CONFLICT (partition_key, number) DO UPDATE
SET scores = excluded.scores, actions = excluded.actions, body = excluded.body;

-- name: delete_blocks
-- batch: partition_key bigint, number bigint
DELETE FROM blocks WHERE (partition_key, number) IN (SELECT * FROM batch);
