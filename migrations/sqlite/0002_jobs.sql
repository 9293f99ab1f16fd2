-- Set by the owner that could not read it, and cleared by the next.
ALTER TABLE conversations ADD COLUMN unreadable BIGINT NOT NULL DEFAULT 0;

-- Work that a turn left for later.
CREATE TABLE jobs (
    conversation BIGINT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    turn TEXT NOT NULL,
    kind TEXT NOT NULL,
    agent TEXT NOT NULL,
    user_id TEXT NOT NULL,
    queued_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL DEFAULT 0,
    attempts BIGINT NOT NULL DEFAULT 0,
    worker BIGINT,
    PRIMARY KEY (conversation, turn, kind)
);
CREATE INDEX jobs_by_user ON jobs (agent, kind, user_id);

INSERT INTO jobs SELECT conversation, turn, 'extract', agent, user_id, said_at, due_at, attempts, worker FROM extractions;
DROP TABLE extractions;
