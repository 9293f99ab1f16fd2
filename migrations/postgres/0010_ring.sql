-- The replicas of an agent form a ring in the order of their ids, and each looks after the dead ones that follow it.
ALTER TABLE workers ADD COLUMN agent TEXT, ADD COLUMN adopts BOOLEAN NOT NULL DEFAULT true;
CREATE INDEX workers_in_ring ON workers (agent, id);

-- A replica's heartbeat holds a lock for as long as its connection lasts. Trying one lock costs the same in any
-- fleet, where pg_stat_activity copies every session. A replica of an older release names no agent and holds no lock.
CREATE OR REPLACE VIEW live_workers AS
    SELECT id, agent, adopts FROM workers WHERE alive_until > clock_timestamp()
        AND (agent IS NULL OR NOT pg_try_advisory_xact_lock_shared(1668247139, backend));
