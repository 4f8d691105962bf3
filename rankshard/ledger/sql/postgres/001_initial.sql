-- Times are microseconds since 1970. A `record` is JSON, and a `delta` is a packed Delta.

CREATE FUNCTION now_us() RETURNS bigint LANGUAGE sql VOLATILE
    AS 'SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint';

-- One row. Whoever changes the catalog, or acts as the leader, locks it first.
CREATE TABLE meta (
    format_version bigint NOT NULL,
    ledger_id bigint NOT NULL,
    database_number bigint NOT NULL,
    term bigint NOT NULL DEFAULT 0,
    catalog_version bigint NOT NULL DEFAULT 0
);

-- The next five tables are used in the first database only.

-- A deleted season keeps its row and gives up its id.
CREATE TABLE seasons (
    season_uid bigint PRIMARY KEY,
    season_id text COLLATE "C" UNIQUE,
    catalog_version bigint NOT NULL,
    record text NOT NULL
);
CREATE INDEX seasons_by_catalog_version ON seasons (catalog_version);

CREATE TABLE api_keys (name text COLLATE "C" PRIMARY KEY, record text NOT NULL);

CREATE TABLE revisions (
    season_uid bigint NOT NULL,
    revision bigint NOT NULL,
    catalog_version bigint NOT NULL UNIQUE,
    record text NOT NULL,
    PRIMARY KEY (season_uid, revision)
);

-- Revision 1 is all its entry keys. A later one is one chunk: what it changes.
CREATE TABLE revision_chunks (
    season_uid bigint NOT NULL,
    revision bigint NOT NULL,
    chunk bigint NOT NULL,
    delta bytea NOT NULL,
    PRIMARY KEY (season_uid, revision, chunk)
);
ALTER TABLE revision_chunks ALTER delta SET STORAGE EXTERNAL;

CREATE TABLE erasures (
    request_id text COLLATE "C" PRIMARY KEY,
    is_done bigint NOT NULL,
    record text NOT NULL
);
CREATE INDEX erasures_to_do ON erasures (request_id) WHERE is_done = 0;

-- One for each partition. A write locks it, so that position order is commit order.
CREATE TABLE heads (
    season_uid bigint NOT NULL,
    part bigint NOT NULL,
    starts_at bigint,
    ends_at bigint,
    grace bigint NOT NULL,
    -- How many entry keys have been added and removed.
    position bigint NOT NULL DEFAULT 0,
    nonce bigint NOT NULL DEFAULT 0,
    count bigint NOT NULL DEFAULT 0,
    checksum bigint NOT NULL DEFAULT 0,
    sequence bigint NOT NULL DEFAULT 0,
    is_sealed bigint NOT NULL DEFAULT 0,
    has_erasures bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (season_uid, part)
) WITH (fillfactor = 50);

-- What happens to a season after FINAL is kept in the first database under its negated uid,
-- here and in `events`, so that a new revision is one transaction.
CREATE TABLE players (
    season_uid bigint NOT NULL,
    player_id text COLLATE "C" NOT NULL,
    score bigint,
    reached_at bigint NOT NULL,
    view smallint NOT NULL,
    banned smallint NOT NULL,
    completed_at bigint NOT NULL,
    event_id text NOT NULL,
    score_version bigint,
    profile_version bigint,
    fence bigint NOT NULL,
    -- A random sample, by which a build chooses its boundaries before it reads the rest.
    is_sampled smallint NOT NULL DEFAULT (random() * 1024 < 1)::int,
    PRIMARY KEY (season_uid, player_id)
) WITH (fillfactor = 85);
CREATE INDEX sampled_players ON players (season_uid) WHERE is_sampled = 1;

CREATE TABLE events (
    season_uid bigint NOT NULL,
    player_id text COLLATE "C" NOT NULL,
    event_id text COLLATE "C" NOT NULL,
    action smallint NOT NULL,
    score bigint,
    match_id text NOT NULL,
    score_version bigint,
    completed_at bigint,
    region text NOT NULL,
    profile_version bigint,
    note text NOT NULL,
    actor text NOT NULL,
    attempt integer NOT NULL,
    sequence bigint NOT NULL,
    received_at bigint NOT NULL,
    revision integer NOT NULL,
    outcome smallint NOT NULL,
    message text NOT NULL,
    score_after bigint,
    PRIMARY KEY (season_uid, player_id, event_id, attempt)
);
CREATE INDEX admin_actions ON events (season_uid) WHERE action <> 1;

-- One row for each commit that changed a board, until the board has published it.
CREATE TABLE outbox (
    season_uid bigint NOT NULL,
    part bigint NOT NULL,
    from_position bigint NOT NULL,
    from_nonce bigint NOT NULL,
    position bigint NOT NULL,
    nonce bigint NOT NULL,
    count bigint NOT NULL,
    checksum bigint NOT NULL,
    written_at bigint NOT NULL,
    delta bytea NOT NULL,
    PRIMARY KEY (season_uid, part, from_position)
);
ALTER TABLE outbox ALTER delta SET STORAGE EXTERNAL;

-- Digests of erased players and their events.
CREATE TABLE tombstones (
    digest bytea PRIMARY KEY,
    season_uid bigint NOT NULL,
    erased_at bigint NOT NULL
);
