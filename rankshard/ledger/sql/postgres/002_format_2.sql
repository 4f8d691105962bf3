-- This sets the old rows aside. rankshard/ledger/upgrade/ copies them, and then drops them.

-- Every write of 0.1 names a column or a table that is renamed here, and so fails.
ALTER TABLE meta RENAME COLUMN term TO leader_term;
ALTER TABLE meta RENAME COLUMN catalog_version TO catalog_serial;
ALTER TABLE players RENAME TO players_1;
ALTER TABLE events RENAME TO events_1;
DROP INDEX sampled_players;

-- A table with no key cannot be updated once it is in a publication.
ALTER TABLE meta ADD PRIMARY KEY (database_number);
-- The key of the digests of player ids, which is the same in every database.
ALTER TABLE meta ADD COLUMN digest_key bytea;
-- How far the copy has got, as a record. NULL once it has ended.
ALTER TABLE meta ADD COLUMN upgrade text;

-- `sequence` is now the number of the partition's last block. `has_erasures` and the table
-- `tombstones` speak only of erasures that were made in format 1.
ALTER TABLE heads ADD COLUMN is_pruned bigint NOT NULL DEFAULT 0;
-- How far a prune has got in this database, as a record.
ALTER TABLE heads ADD COLUMN prune text;
-- In a season of a series, the events are in the series' blocks after this, up to `sequence`.
ALTER TABLE heads ADD COLUMN earlier_blocks bigint NOT NULL DEFAULT 0;
CREATE INDEX unsealed_heads ON heads (season_uid) WHERE is_sealed = 0;
CREATE INDEX tombstones_by_season ON tombstones (season_uid);

-- A settled season is FINAL, with no work left. Servers read it only when it is asked for.
ALTER TABLE seasons ADD COLUMN state bigint NOT NULL DEFAULT 0;
ALTER TABLE seasons ADD COLUMN is_settled bigint NOT NULL DEFAULT 0;
UPDATE seasons SET state = (record::json ->> 'state')::bigint;
UPDATE seasons SET is_settled = 1 WHERE state = 3 AND season_id IS NOT NULL;
CREATE INDEX unsettled_seasons ON seasons (season_id) WHERE is_settled = 0;
ALTER TABLE meta ADD COLUMN settled_seasons bigint NOT NULL DEFAULT 0;
UPDATE meta SET settled_seasons = (SELECT count(*) FROM seasons WHERE is_settled = 1);
-- A copy of the catalog from before this version may have a row that is gone without a trace.
ALTER TABLE meta ADD COLUMN forgotten_serial bigint NOT NULL DEFAULT 0;

-- Used in the first database only. A series has heads, players and blocks under its own uid.
CREATE TABLE series (
    series_uid bigint PRIMARY KEY,
    series_id text COLLATE "C" NOT NULL UNIQUE,
    catalog_version bigint NOT NULL,
    record text NOT NULL
);
CREATE INDEX series_by_catalog_version ON series (catalog_version);

-- A partition's key is its season's uid and then its number. A standing is a message of
-- ledger.proto. `recent` lists the latest events, and `spilled` counts those before them.
CREATE TABLE players (
    partition_key bigint NOT NULL,
    spilled bigint NOT NULL,
    -- A random sample, by which a build chooses its boundaries before it reads the rest.
    is_sampled smallint NOT NULL,
    player_id text COLLATE "C" NOT NULL,
    standing bytea NOT NULL,
    recent bytea NOT NULL,
    CONSTRAINT players_by_id PRIMARY KEY (partition_key, player_id)
) WITH (fillfactor = 80);
CREATE INDEX sampled_players ON players (partition_key) WHERE is_sampled = 1;

-- Earlier events, listed twice: in time order under positive numbers, and by digest under negative.
CREATE TABLE spills (
    partition_key bigint NOT NULL,
    number bigint NOT NULL,
    player_id text COLLATE "C" NOT NULL,
    entries bytea NOT NULL,
    PRIMARY KEY (partition_key, player_id, number)
) WITH (fillfactor = 80, toast_tuple_target = 8160);
ALTER TABLE spills ALTER entries SET STORAGE EXTERNAL;

-- A body is a Block of ledger.proto, with so many score events and so many admin actions.
CREATE TABLE blocks (
    partition_key bigint NOT NULL,
    number bigint NOT NULL,
    scores bigint NOT NULL,
    actions bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (partition_key, number)
) WITH (toast_tuple_target = 8160);
ALTER TABLE blocks ALTER body SET STORAGE EXTERNAL;
CREATE INDEX blocks_with_actions ON blocks (partition_key, number) WHERE actions > 0;

-- Ids that have been erased, or banned everywhere. Every database has them all, so that a write can
-- look under its locks. They change in the first, and the others copy them in the order of `serial`.
CREATE TABLE exclusions (digest bytea PRIMARY KEY, serial bigint NOT NULL, record text NOT NULL);
CREATE INDEX exclusions_in_order ON exclusions (serial);

-- A database begins an era whenever it may have been restored, and a head's nonce names the era of
-- its last commit. These are a partition's earlier eras, and the position that each reached.
CREATE TABLE eras (
    season_uid bigint NOT NULL,
    part bigint NOT NULL,
    era bigint NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (season_uid, part, era)
);

-- How many players of a partition have been given a league in each division. Its head guards it.
CREATE TABLE seats (
    season_uid bigint NOT NULL,
    part bigint NOT NULL,
    division text NOT NULL,
    taken bigint NOT NULL,
    PRIMARY KEY (season_uid, part, division)
) WITH (fillfactor = 50);

-- The next two are used in the first database only.

-- What stands for erased players in a season's revisions.
CREATE TABLE aliases (
    season_uid bigint NOT NULL,
    alias text COLLATE "C" NOT NULL,
    PRIMARY KEY (season_uid, alias)
);

-- The scores at which an erasure has moved times in a season's revisions, but not in its standings.
CREATE TABLE shifts (
    season_uid bigint NOT NULL,
    score bigint NOT NULL,
    PRIMARY KEY (season_uid, score)
);

INSERT INTO aliases (season_uid, alias)
SELECT -season_uid, player_id FROM players_1
WHERE season_uid < 0 AND player_id ~ '^erased-[0-9a-f]{16}$';

-- Amendments were listed by their time.
UPDATE events_1 SET sequence = received_at WHERE season_uid < 0;
CREATE INDEX events_1_in_order ON events_1 (season_uid, player_id, sequence);

UPDATE meta SET upgrade = '{"counted": [' || (SELECT count(*) FROM events_1) || ', '
    || (SELECT count(*) FROM players_1) || ']}';
