BEGIN IMMEDIATE;

CREATE TABLE IF NOT EXISTS store (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    generation INTEGER NOT NULL,
    -- When a board was last added or withdrawn, so that readers seldom need to list them all.
    boards_serial INTEGER NOT NULL,
    heartbeat BLOB
);
INSERT OR IGNORE INTO store VALUES (1, (random() & 0x7fffffffffffffff) | 1, 0, NULL);

-- One row for each publish, withdrawal and beat. Compaction always leaves the last.
CREATE TABLE IF NOT EXISTS serials (
    serial INTEGER PRIMARY KEY,
    nonce INTEGER NOT NULL DEFAULT (random())
);
INSERT INTO serials (serial) SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM serials);

CREATE TABLE IF NOT EXISTS leases (
    lease INTEGER PRIMARY KEY,
    ttl_seconds INTEGER NOT NULL,
    -- On the monotonic clock, which the processes of one machine share.
    renewed_at REAL NOT NULL
);

CREATE TABLE IF NOT EXISTS leader (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    lease INTEGER NOT NULL REFERENCES leases ON DELETE CASCADE,
    record BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS members (
    name TEXT PRIMARY KEY,
    lease INTEGER NOT NULL REFERENCES leases ON DELETE CASCADE,
    record BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS publications (
    board TEXT NOT NULL,
    -- Big-endian, since SQLite's integers are signed.
    version BLOB NOT NULL,
    published_serial INTEGER NOT NULL,
    -- NULL for the board's current manifest.
    replaced_serial INTEGER,
    body BLOB NOT NULL,
    PRIMARY KEY (board, version)
);
CREATE UNIQUE INDEX IF NOT EXISTS current_publications ON publications (board)
    WHERE replaced_serial IS NULL;
CREATE INDEX IF NOT EXISTS by_serial ON publications (replaced_serial, published_serial);

COMMIT;
