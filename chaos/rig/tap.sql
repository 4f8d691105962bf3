-- The harness adds these to its own ledger. They copy each change in the transaction that makes
-- it, since the product overwrites a player's row and trims its outbox.

CREATE TABLE chaos_log (
    id bigserial PRIMARY KEY,
    transaction bigint NOT NULL DEFAULT txid_current(),
    source text NOT NULL,
    record jsonb NOT NULL
);

CREATE FUNCTION chaos_copy() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO chaos_log (source, record) VALUES (TG_TABLE_NAME, to_jsonb(NEW));
    RETURN NULL;
END $$;

CREATE TRIGGER chaos_copy AFTER INSERT ON blocks
FOR EACH ROW EXECUTE FUNCTION chaos_copy();
CREATE TRIGGER chaos_copy AFTER INSERT ON spills
FOR EACH ROW EXECUTE FUNCTION chaos_copy();
CREATE TRIGGER chaos_copy AFTER INSERT OR UPDATE ON players
FOR EACH ROW EXECUTE FUNCTION chaos_copy();
CREATE TRIGGER chaos_copy AFTER INSERT OR UPDATE ON seasons
FOR EACH ROW EXECUTE FUNCTION chaos_copy();
CREATE TRIGGER chaos_copy AFTER INSERT ON series
FOR EACH ROW EXECUTE FUNCTION chaos_copy();

CREATE TRIGGER chaos_copy AFTER UPDATE ON heads
FOR EACH ROW WHEN (OLD.sequence <> NEW.sequence OR OLD.position <> NEW.position)
EXECUTE FUNCTION chaos_copy();

-- A write's COMMIT takes this much longer, so that a crash can land in it.
CREATE TABLE chaos_commit AS SELECT 0::float AS seconds;

CREATE FUNCTION chaos_linger() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_sleep(seconds) FROM chaos_commit WHERE seconds > 0;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER chaos_linger AFTER UPDATE ON heads
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION chaos_linger();
