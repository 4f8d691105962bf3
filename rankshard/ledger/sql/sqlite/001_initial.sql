-- The same tables as postgres/001_initial.sql, where they are explained.

CREATE TABLE meta (
    format_version INTEGER NOT NULL,
    ledger_id INTEGER NOT NULL,
    database_number INTEGER NOT NULL,
    term INTEGER NOT NULL DEFAULT 0,
    catalog_version INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE seasons (
    season_uid INTEGER PRIMARY KEY,
    season_id TEXT UNIQUE,
    catalog_version INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX seasons_by_catalog_version ON seasons (catalog_version);

CREATE TABLE api_keys (name TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;

CREATE TABLE revisions (
    season_uid INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    catalog_version INTEGER NOT NULL UNIQUE,
    record TEXT NOT NULL,
    PRIMARY KEY (season_uid, revision)
) STRICT;

CREATE TABLE revision_chunks (
    season_uid INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    chunk INTEGER NOT NULL,
    delta BLOB NOT NULL,
    PRIMARY KEY (season_uid, revision, chunk)
) STRICT;

CREATE TABLE erasures (
    request_id TEXT PRIMARY KEY,
    is_done INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX erasures_to_do ON erasures (request_id) WHERE is_done = 0;

CREATE TABLE heads (
    season_uid INTEGER NOT NULL,
    part INTEGER NOT NULL,
    starts_at INTEGER,
    ends_at INTEGER,
    grace INTEGER NOT NULL,
    position INTEGER NOT NULL DEFAULT 0,
    nonce INTEGER NOT NULL DEFAULT 0,
    count INTEGER NOT NULL DEFAULT 0,
    checksum INTEGER NOT NULL DEFAULT 0,
    sequence INTEGER NOT NULL DEFAULT 0,
    is_sealed INTEGER NOT NULL DEFAULT 0,
    has_erasures INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (season_uid, part)
) STRICT, WITHOUT ROWID;

CREATE TABLE players (
    season_uid INTEGER NOT NULL,
    player_id TEXT NOT NULL,
    score INTEGER,
    reached_at INTEGER NOT NULL,
    view INTEGER NOT NULL,
    banned INTEGER NOT NULL,
    completed_at INTEGER NOT NULL,
    event_id TEXT NOT NULL,
    score_version INTEGER,
    profile_version INTEGER,
    fence INTEGER NOT NULL,
    is_sampled INTEGER NOT NULL DEFAULT (random() & 1023 = 0),
    PRIMARY KEY (season_uid, player_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX sampled_players ON players (season_uid) WHERE is_sampled = 1;

CREATE TABLE events (
    season_uid INTEGER NOT NULL,
    player_id TEXT NOT NULL,
    event_id TEXT NOT NULL,
    action INTEGER NOT NULL,
    score INTEGER,
    match_id TEXT NOT NULL,
    score_version INTEGER,
    completed_at INTEGER,
    region TEXT NOT NULL,
    profile_version INTEGER,
    note TEXT NOT NULL,
    actor TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    outcome INTEGER NOT NULL,
    message TEXT NOT NULL,
    score_after INTEGER,
    PRIMARY KEY (season_uid, player_id, event_id, attempt)
) STRICT, WITHOUT ROWID;
CREATE INDEX admin_actions ON events (season_uid) WHERE action <> 1;

CREATE TABLE outbox (
    season_uid INTEGER NOT NULL,
    part INTEGER NOT NULL,
    from_position INTEGER NOT NULL,
    from_nonce INTEGER NOT NULL,
    position INTEGER NOT NULL,
    nonce INTEGER NOT NULL,
    count INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    written_at INTEGER NOT NULL,
    delta BLOB NOT NULL,
    PRIMARY KEY (season_uid, part, from_position)
) STRICT;

CREATE TABLE tombstones (
    digest BLOB PRIMARY KEY,
    season_uid INTEGER NOT NULL,
    erased_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
