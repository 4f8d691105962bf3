-- A table with no key cannot be updated once it is in a publication.
ALTER TABLE meta ADD PRIMARY KEY (database_number);

-- Set on a result whose time is unknown: the time by which it ranks.
ALTER TABLE events ADD COLUMN assumed_at bigint;

-- A database begins an era whenever it may have been restored, and a head's nonce names the era of
-- its last commit. These are a partition's earlier eras, and the position that each reached.
CREATE TABLE eras (
    season_uid bigint NOT NULL,
    part bigint NOT NULL,
    era bigint NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (season_uid, part, era)
);

-- What stands for erased players in a season's revisions. Used in the first database only.
CREATE TABLE aliases (
    season_uid bigint NOT NULL,
    alias text COLLATE "C" NOT NULL,
    PRIMARY KEY (season_uid, alias)
);

INSERT INTO aliases (season_uid, alias)
SELECT -season_uid, player_id FROM players
WHERE season_uid < 0 AND player_id ~ '^erased-[0-9a-f]{16}$';
