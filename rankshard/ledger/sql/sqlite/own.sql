-- Statements that SQLite needs in a form of its own.

-- name: lock_schema
SELECT count(*) FROM sqlite_schema WHERE name = 'meta';

-- name: begin_era
UPDATE meta SET era = $1;

-- name: lock_heads
-- batch: season_uid bigint, part bigint
SELECT heads.*, now_us(), (SELECT era FROM meta) FROM batch CROSS JOIN heads
WHERE heads.season_uid = batch.season_uid AND heads.part = batch.part;

-- name: store_heads
-- batch: season_uid bigint, part bigint, position bigint, nonce bigint, count bigint, checksum bigint, sequence bigint, has_erasures bigint
-- UPDATE FROM may scan every head. The rows exist, so this only ever updates.
INSERT INTO heads (season_uid, part, position, nonce, count, checksum, sequence, has_erasures, grace)
SELECT *, 0 FROM batch WHERE true
ON CONFLICT (season_uid, part) DO UPDATE
SET position = excluded.position, nonce = excluded.nonce, count = excluded.count,
    checksum = excluded.checksum, sequence = excluded.sequence,
    has_erasures = excluded.has_erasures;

-- name: sample_entries
SELECT player_id, score, reached_at, view FROM players INDEXED BY sampled_players
WHERE season_uid = $1 AND is_sampled = 1 AND score IS NOT NULL AND banned = 0;

-- name: admin_notes
SELECT player_id, event_id, attempt, note FROM events INDEXED BY admin_actions
WHERE season_uid = $1 AND action <> 1;

-- name: seasons_noting
SELECT DISTINCT season_uid FROM events INDEXED BY admin_actions
WHERE action <> 1 AND instr(note, $1) > 0;

-- name: ranked_players
SELECT
    CAST(group_concat(player_id, char(10)) AS BLOB),
    CAST(coalesce(group_concat(view) FILTER (WHERE $4), 0) AS BLOB),
    CAST(group_concat(score) AS BLOB),
    CAST(coalesce(group_concat(reached_at) FILTER (WHERE $5), 0) AS BLOB)
FROM (
    SELECT view, score, reached_at, player_id FROM players
    WHERE season_uid = $1 AND player_id > $2 AND score IS NOT NULL AND banned = 0
    ORDER BY player_id LIMIT $3
);
