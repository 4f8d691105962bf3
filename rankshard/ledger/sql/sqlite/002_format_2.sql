-- The same changes as postgres/002_format_2.sql, where they are explained.

-- A file is restored while nothing has it open, so each process that opens it draws a new era.
ALTER TABLE meta ADD COLUMN era INTEGER NOT NULL DEFAULT 0;

ALTER TABLE events ADD COLUMN assumed_at INTEGER;

CREATE TABLE eras (
    season_uid INTEGER NOT NULL,
    part INTEGER NOT NULL,
    era INTEGER NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (season_uid, part, era)
) STRICT, WITHOUT ROWID;

CREATE TABLE aliases (
    season_uid INTEGER NOT NULL,
    alias TEXT NOT NULL,
    PRIMARY KEY (season_uid, alias)
) STRICT, WITHOUT ROWID;

INSERT INTO aliases (season_uid, alias)
SELECT -season_uid, player_id FROM players
WHERE season_uid < 0 AND length(player_id) = 23 AND rtrim(player_id, '0123456789abcdef') = 'erased-';
