-- Statements that PostgreSQL needs in a form of its own.

-- name: lock_schema
SELECT count(to_regclass('meta')) FROM pg_advisory_xact_lock(7440);

-- name: lock_heads
-- batch: season_uid bigint, part bigint
-- The era: a failover or a restore gives another run of the server, database or table file.
SELECT heads.*, now_us(), (
    SELECT ('x' || encode(sha256(
        timestamptz_send(pg_postmaster_start_time()) || oidsend(oid)
        || oidsend(pg_relation_filenode('heads'))
    ), 'hex'))::bit(31)::bigint
    FROM pg_database WHERE datname = current_database()
)
FROM batch JOIN heads USING (season_uid, part)
ORDER BY season_uid, part FOR UPDATE OF heads;

-- name: find_standings
-- batch: season_uid bigint, player_id text
-- LATERAL and OFFSET leave one plan, an index look-up for each row, however stale the statistics.
SELECT found.* FROM batch, LATERAL (
    SELECT season_uid, player_id, score, reached_at, view, banned, completed_at, event_id,
        score_version, profile_version, fence
    FROM players WHERE season_uid = batch.season_uid AND player_id = batch.player_id OFFSET 0
) AS found;

-- name: find_events
-- batch: season_uid bigint, player_id text, event_id text
SELECT found.* FROM batch, LATERAL (
    SELECT $EVENT FROM events
    WHERE season_uid = batch.season_uid AND player_id = batch.player_id
        AND event_id = batch.event_id OFFSET 0
) AS found;

-- name: backend
SELECT pg_backend_pid();

-- name: is_at_work
SELECT 1 FROM pg_stat_activity
WHERE pid = $1 AND state IN ('active', 'disabled') AND wait_event_type IS DISTINCT FROM 'Client';

-- name: ranked_players
-- A line each: view, score and time in hexadecimal, then the id.
SELECT encode(int2send(view) || int8send(score) || int8send(reached_at), 'hex') || player_id
FROM players WHERE season_uid = $1 AND score IS NOT NULL AND banned = 0;
