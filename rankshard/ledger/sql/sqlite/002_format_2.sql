-- The same changes as postgres/002_format_2.sql, where they are explained.

ALTER TABLE meta RENAME COLUMN term TO leader_term;
ALTER TABLE meta RENAME COLUMN catalog_version TO catalog_serial;
ALTER TABLE players RENAME TO players_1;
ALTER TABLE events RENAME TO events_1;
DROP INDEX sampled_players;

-- A file is restored while nothing has it open, so each process that opens it draws a new era.
ALTER TABLE meta ADD COLUMN era INTEGER NOT NULL DEFAULT 0;
ALTER TABLE meta ADD COLUMN digest_key BLOB;
ALTER TABLE meta ADD COLUMN upgrade TEXT;

ALTER TABLE heads ADD COLUMN is_pruned INTEGER NOT NULL DEFAULT 0;
ALTER TABLE heads ADD COLUMN prune TEXT;
ALTER TABLE heads ADD COLUMN earlier_blocks INTEGER NOT NULL DEFAULT 0;
CREATE INDEX unsealed_heads ON heads (season_uid) WHERE is_sealed = 0;
CREATE INDEX tombstones_by_season ON tombstones (season_uid);

ALTER TABLE seasons ADD COLUMN state INTEGER NOT NULL DEFAULT 0;
ALTER TABLE seasons ADD COLUMN is_settled INTEGER NOT NULL DEFAULT 0;
UPDATE seasons SET state = json_extract(record, '$.state');
UPDATE seasons SET is_settled = 1 WHERE state = 3 AND season_id IS NOT NULL;
CREATE INDEX unsettled_seasons ON seasons (season_id) WHERE is_settled = 0;
ALTER TABLE meta ADD COLUMN settled_seasons INTEGER NOT NULL DEFAULT 0;
UPDATE meta SET settled_seasons = (SELECT count(*) FROM seasons WHERE is_settled = 1);
ALTER TABLE meta ADD COLUMN forgotten_serial INTEGER NOT NULL DEFAULT 0;

CREATE TABLE series (
    series_uid INTEGER PRIMARY KEY,
    series_id TEXT NOT NULL UNIQUE,
    catalog_version INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX series_by_catalog_version ON series (catalog_version);

CREATE TABLE players (
    partition_key INTEGER NOT NULL,
    player_id TEXT NOT NULL,
    spilled INTEGER NOT NULL,
    is_sampled INTEGER NOT NULL DEFAULT (random() & 1023 = 0),
    standing BLOB NOT NULL,
    recent BLOB NOT NULL,
    PRIMARY KEY (partition_key, player_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX sampled_players ON players (partition_key) WHERE is_sampled = 1;

CREATE TABLE spills (
    partition_key INTEGER NOT NULL,
    player_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    entries BLOB NOT NULL,
    PRIMARY KEY (partition_key, player_id, number)
) STRICT;

CREATE TABLE blocks (
    partition_key INTEGER NOT NULL,
    number INTEGER NOT NULL,
    scores INTEGER NOT NULL,
    actions INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (partition_key, number)
) STRICT;
CREATE INDEX blocks_with_actions ON blocks (partition_key, number) WHERE actions > 0;

CREATE TABLE exclusions (
    digest BLOB PRIMARY KEY,
    serial INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX exclusions_in_order ON exclusions (serial);

CREATE TABLE eras (
    season_uid INTEGER NOT NULL,
    part INTEGER NOT NULL,
    era INTEGER NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (season_uid, part, era)
) STRICT, WITHOUT ROWID;

CREATE TABLE seats (
    season_uid INTEGER NOT NULL,
    part INTEGER NOT NULL,
    division TEXT NOT NULL,
    taken INTEGER NOT NULL,
    PRIMARY KEY (season_uid, part, division)
) STRICT, WITHOUT ROWID;

CREATE TABLE aliases (
    season_uid INTEGER NOT NULL,
    alias TEXT NOT NULL,
    PRIMARY KEY (season_uid, alias)
) STRICT, WITHOUT ROWID;

CREATE TABLE shifts (
    season_uid INTEGER NOT NULL,
    score INTEGER NOT NULL,
    PRIMARY KEY (season_uid, score)
) STRICT, WITHOUT ROWID;

INSERT INTO aliases (season_uid, alias)
SELECT -season_uid, player_id FROM players_1
WHERE season_uid < 0 AND length(player_id) = 23 AND rtrim(player_id, '0123456789abcdef') = 'erased-';

UPDATE events_1 SET sequence = received_at WHERE season_uid < 0;
CREATE INDEX events_1_in_order ON events_1 (season_uid, player_id, sequence);

UPDATE meta SET upgrade = '{"counted": [' || (SELECT count(*) FROM events_1) || ', '
    || (SELECT count(*) FROM players_1) || ']}';
