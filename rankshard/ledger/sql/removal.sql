-- Pruning, deleting and erasing. Each `drop_` takes a bounded bite, and is run until none is left.

-- name: drop_score_events
DELETE FROM events WHERE (season_uid, player_id, event_id, attempt) IN (
    SELECT season_uid, player_id, event_id, attempt FROM events
    WHERE season_uid = $1 AND action = 1 LIMIT 20000
);

-- name: drop_admin_actions
DELETE FROM events WHERE (season_uid, player_id, event_id, attempt) IN (
    SELECT season_uid, player_id, event_id, attempt FROM events
    WHERE season_uid = $1 AND action <> 1 LIMIT 20000
);

-- name: drop_players
DELETE FROM players WHERE (season_uid, player_id) IN (
    SELECT season_uid, player_id FROM players WHERE season_uid = $1 LIMIT 20000
);

-- name: drop_chunks
DELETE FROM revision_chunks WHERE (season_uid, revision, chunk) IN (
    SELECT season_uid, revision, chunk FROM revision_chunks WHERE season_uid = $1 LIMIT 10
);

-- name: drop_outbox
DELETE FROM outbox WHERE (season_uid, part, from_position) IN (
    SELECT season_uid, part, from_position FROM outbox WHERE season_uid = $1 LIMIT 200
);

-- name: drop_heads
DELETE FROM heads WHERE season_uid = $1;

-- name: drop_revisions
DELETE FROM revisions WHERE season_uid = $1;

-- name: drop_tombstones
DELETE FROM tombstones WHERE season_uid = $1;

-- name: drop_eras
DELETE FROM eras WHERE season_uid = $1;

-- name: drop_aliases
DELETE FROM aliases WHERE season_uid = $1;

-- name: drop_season
DELETE FROM seasons WHERE season_uid = $1 AND season_id IS NULL;

-- name: erasure_by_id
SELECT record FROM erasures WHERE request_id = $1;

-- name: erasures_to_do
SELECT record FROM erasures WHERE is_done = 0;

-- name: store_erasure
INSERT INTO erasures VALUES ($1, $2, $3)
ON CONFLICT (request_id) DO UPDATE SET is_done = excluded.is_done, record = excluded.record;

-- name: seasons_of_player
-- batch: season_uid bigint, player_id text
SELECT season_uid FROM batch
WHERE (
    SELECT 1 FROM events
    WHERE events.season_uid = batch.season_uid AND events.player_id = batch.player_id LIMIT 1
) = 1 OR (
    SELECT 1 FROM players
    WHERE players.season_uid = batch.season_uid AND players.player_id = batch.player_id
) = 1;

-- name: seasons_noting
SELECT DISTINCT season_uid FROM events WHERE action <> 1 AND replace(note, $1, '') <> note;

-- name: take_events
DELETE FROM events WHERE season_uid = $1 AND player_id = $2 RETURNING $EVENT;

-- name: delete_standing
DELETE FROM players WHERE season_uid = $1 AND player_id = $2;

-- name: admin_notes
SELECT player_id, event_id, attempt, note FROM events WHERE season_uid = $1 AND action <> 1;

-- name: replace_admin_note
UPDATE events SET note = $5
WHERE season_uid = $1 AND player_id = $2 AND event_id = $3 AND attempt = $4;

-- name: find_tombstones
-- batch: digest bytea
SELECT tombstones.digest, erased_at FROM batch CROSS JOIN tombstones
WHERE tombstones.digest = batch.digest;

-- name: store_tombstones
-- batch: digest bytea, season_uid bigint, erased_at bigint
INSERT INTO tombstones SELECT * FROM batch WHERE true
ON CONFLICT (digest) DO UPDATE SET erased_at = excluded.erased_at;
