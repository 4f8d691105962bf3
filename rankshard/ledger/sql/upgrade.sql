-- From format 1.

-- name: read_upgrade
SELECT upgrade FROM meta;

-- name: store_upgrade
UPDATE meta SET upgrade = $1;

-- name: events_1_after
SELECT season_uid, player_id, sequence, event_id, attempt, action, score, match_id, score_version,
    completed_at, region, profile_version, note, actor, outcome, message, score_after, received_at,
    revision
FROM events_1
WHERE (season_uid, player_id, sequence) >= ($1, $2, $3)
    AND (season_uid, player_id, sequence, event_id, attempt) > ($1, $2, $3, $4, $5)
ORDER BY season_uid, player_id, sequence, event_id, attempt LIMIT $6;

-- name: STANDING_1
season_uid, player_id, score, reached_at, view, banned, completed_at, event_id, score_version,
    profile_version, fence;

-- name: standings_1_after
SELECT $STANDING_1 FROM players_1 WHERE (season_uid, player_id) > ($1, $2)
ORDER BY season_uid, player_id LIMIT $3;

-- name: find_standings_1
-- batch: of_season bigint, of_player text
SELECT $STANDING_1 FROM batch CROSS JOIN players_1
WHERE season_uid = of_season AND player_id = of_player;

-- name: set_last_blocks
UPDATE heads SET sequence = $1;

-- name: mark_all_pruned
-- batch: season_uid bigint
UPDATE heads SET is_pruned = 1 WHERE season_uid IN (SELECT * FROM batch);
