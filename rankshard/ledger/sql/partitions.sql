-- A statement with a `batch` line reads its rows from a table of that name and those columns.

-- name: insert_head
INSERT INTO heads (season_uid, part, starts_at, ends_at, grace) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT DO NOTHING;

-- name: set_window
UPDATE heads SET ends_at = $2, grace = $3 WHERE season_uid = $1;

-- name: seal_heads
UPDATE heads SET is_sealed = 1 WHERE season_uid = $1;

-- name: store_heads
-- batch: season_uid bigint, part bigint, position bigint, nonce bigint, count bigint, checksum bigint, sequence bigint, has_erasures bigint
UPDATE heads
SET position = batch.position, nonce = batch.nonce, count = batch.count,
    checksum = batch.checksum, sequence = batch.sequence, has_erasures = batch.has_erasures
FROM batch WHERE heads.season_uid = batch.season_uid AND heads.part = batch.part;

-- name: store_eras
-- batch: season_uid bigint, part bigint, era bigint, position bigint
INSERT INTO eras (season_uid, part, era, position) SELECT * FROM batch WHERE true
ON CONFLICT (season_uid, part, era) DO UPDATE SET position = excluded.position;

-- name: find_eras
-- batch: season_uid bigint, part bigint, era bigint
SELECT eras.season_uid, eras.part, eras.era, position FROM batch CROSS JOIN eras
WHERE eras.season_uid = batch.season_uid AND eras.part = batch.part AND eras.era = batch.era;

-- name: watermarks_of_seasons
-- batch: season_uid bigint
SELECT heads.season_uid, part, position, nonce, count, checksum FROM batch CROSS JOIN heads
WHERE heads.season_uid = batch.season_uid;

-- name: watermarks_with_outbox
SELECT season_uid, part, position, nonce, count, checksum FROM heads
WHERE (season_uid, part) IN (SELECT season_uid, part FROM outbox);

-- name: all_watermarks
SELECT season_uid, part, position, nonce, count, checksum FROM heads;

-- name: find_standings
-- batch: season_uid bigint, player_id text
SELECT players.season_uid, players.player_id, score, reached_at, view, banned, completed_at,
    event_id, score_version, profile_version, fence
FROM batch CROSS JOIN players
WHERE players.season_uid = batch.season_uid AND players.player_id = batch.player_id;

-- name: store_standings
-- batch: season_uid bigint, player_id text, score bigint, reached_at bigint, view smallint, banned smallint, completed_at bigint, event_id text, score_version bigint, profile_version bigint, fence bigint
INSERT INTO players (season_uid, player_id, score, reached_at, view, banned, completed_at,
    event_id, score_version, profile_version, fence)
SELECT * FROM batch WHERE true
ON CONFLICT (season_uid, player_id) DO UPDATE
SET score = excluded.score, reached_at = excluded.reached_at, view = excluded.view,
    banned = excluded.banned, completed_at = excluded.completed_at, event_id = excluded.event_id,
    score_version = excluded.score_version, profile_version = excluded.profile_version,
    fence = excluded.fence;

-- name: find_events
-- batch: of_season bigint, of_player text, with_id text
SELECT $EVENT FROM batch CROSS JOIN events
WHERE season_uid = of_season AND player_id = of_player AND event_id = with_id;

-- name: insert_events
-- batch: season_uid bigint, player_id text, event_id text, action smallint, score bigint, match_id text, score_version bigint, completed_at bigint, region text, profile_version bigint, note text, actor text, assumed_at bigint, outcome smallint, message text, score_after bigint, received_at bigint, sequence bigint, attempt integer, revision integer
INSERT INTO events ($EVENT) SELECT * FROM batch;

-- name: history
SELECT $EVENT FROM events
WHERE season_uid = $1 AND player_id = $2 AND (received_at, sequence) > ($3, $4)
ORDER BY received_at, sequence LIMIT $5;

-- name: events_after
SELECT $EVENT FROM events
WHERE season_uid = $1 AND (player_id, event_id, attempt) > ($2, $3, $4)
ORDER BY player_id, event_id, attempt LIMIT $5;

-- name: sample_entries
SELECT player_id, score, reached_at, view FROM players
WHERE season_uid = $1 AND is_sampled = 1 AND score IS NOT NULL AND banned = 0;

-- name: insert_outbox
-- batch: season_uid bigint, part bigint, from_position bigint, from_nonce bigint, position bigint, nonce bigint, count bigint, checksum bigint, written_at bigint, delta bytea
INSERT INTO outbox SELECT * FROM batch;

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
