-- Statements that PostgreSQL needs in a form of its own.

-- name: lock_schema
SELECT count(to_regclass('meta')) FROM pg_advisory_xact_lock(7440);

-- name: lock_meta
-- Every write has read this table, and holds it. So none overlaps a change of the format.
LOCK TABLE meta IN ACCESS EXCLUSIVE MODE;

-- name: lock_heads
-- batch: season_uid bigint, part bigint
SELECT $HEAD, now_us(), $ERA FROM batch JOIN heads USING (season_uid, part)
ORDER BY season_uid, part FOR UPDATE OF heads;

-- name: lock_free_heads
-- batch: season_uid bigint, part bigint
SELECT $HEAD, now_us(), $ERA FROM batch JOIN heads USING (season_uid, part)
FOR UPDATE OF heads SKIP LOCKED;

-- name: ERA
-- A failover or a restore gives another run of the server, database or table file.
(
    SELECT ('x' || encode(sha256(
        timestamptz_send(pg_postmaster_start_time()) || oidsend(oid)
        || oidsend(pg_relation_filenode('heads'))
    ), 'hex'))::bit(31)::bigint
    FROM pg_database WHERE datname = current_database()
);

-- name: find_players
-- batch: ordinal bigint, partition_key bigint, player_id text
-- LATERAL and OFFSET leave one plan, an index look-up for each row, however stale the statistics.
SELECT
    textsend(string_agg(ordinal::text, ',')), textsend(string_agg(spilled::text, ',')),
    string_agg(standing, ''), textsend(string_agg(length(standing)::text, ',')),
    string_agg(recent, ''), textsend(string_agg(length(recent)::text, ',')),
    string_agg(tidsend(place), '')
FROM batch, LATERAL (
    SELECT ctid AS place, spilled, standing, recent FROM players
    WHERE partition_key = batch.partition_key AND player_id = batch.player_id OFFSET 0
) AS found;

-- name: update_players
-- batch: place bigint, standing bytea, recent bytea, spilled bigint
-- A row keeps its place while its partition is locked, so the index need not be searched again.
UPDATE players SET standing = batch.standing, recent = batch.recent, spilled = batch.spilled
FROM batch WHERE ctid = ('(' || (place >> 16) || ',' || (place & 65535) || ')')::tid;

-- name: find_spills
-- batch: ordinal bigint, partition_key bigint, player_id text, number bigint
SELECT
    textsend(string_agg(ordinal::text, ',')),
    string_agg(entries, ''), textsend(string_agg(length(entries)::text, ','))
FROM batch, LATERAL (
    SELECT entries FROM spills
    WHERE partition_key = batch.partition_key AND player_id = batch.player_id
        AND number = batch.number OFFSET 0
) AS found;

-- name: find_blocks
-- batch: partition_key bigint, number bigint
SELECT batch.*, body FROM batch, LATERAL (
    SELECT body FROM blocks
    WHERE partition_key = batch.partition_key AND number = batch.number OFFSET 0
) AS found;

-- name: standings_after
SELECT string_agg(textsend(player_id) || standing, '\x00')
FROM (
    SELECT player_id, standing FROM players WHERE partition_key = $1 AND player_id > $2
    ORDER BY player_id LIMIT $3
) AS page;

-- name: all_standings
SELECT player_id, standing FROM players WHERE partition_key BETWEEN $1 AND $2;

-- name: action_blocks_after
SELECT partition_key, number, position($4::bytea IN body) > 0 FROM blocks
WHERE actions > 0 AND (partition_key, number) > ($1, $2) AND partition_key <= $3
ORDER BY partition_key, number LIMIT $5;

-- name: backend
SELECT pg_backend_pid();

-- name: is_at_work
SELECT 1 FROM pg_stat_activity
WHERE pid = $1 AND state IN ('active', 'disabled') AND wait_event_type IS DISTINCT FROM 'Client';

-- name: update_standings
-- batch: of_key bigint, of_player text, latest bytea
UPDATE players SET standing = latest FROM batch, LATERAL (
    SELECT ctid AS place FROM players WHERE partition_key = of_key AND player_id = of_player OFFSET 0
) AS found
-- A purge drops the heads first, and could deadlock with this over the rows.
WHERE ctid = place
    AND EXISTS (SELECT FROM heads WHERE season_uid = of_key >> 15 AND part = of_key & 32767 OFFSET 0);

-- name: end_abandoned
-- No time-out of the server's ends a session whose client fell silent in the middle of a statement,
-- so it would keep its locks for hours. These are our own writers that have been silent for too long.
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user
    AND application_name = current_setting('application_name')
    AND backend_xid IS NOT NULL AND state = 'active' AND wait_event = 'ClientRead'
    AND query_start < now() - CAST(current_setting('idle_in_transaction_session_timeout') AS interval);
