-- What waits for the clock: turns to start (`queue` 0) and notifications to deliver (1).
CREATE TABLE timers (
    conversation BIGINT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    user_id TEXT NOT NULL,
    queue BIGINT NOT NULL,
    -- `upcoming` for what its user can list, or the task of a push.
    subject TEXT NOT NULL,
    wake_at BIGINT NOT NULL,
    holder TEXT NOT NULL DEFAULT '',
    attempts BIGINT NOT NULL DEFAULT 0,
    alarm TEXT NOT NULL,
    PRIMARY KEY (conversation, id)
);
CREATE INDEX timers_due ON timers (agent, queue, wake_at);
CREATE INDEX timers_by_subject ON timers (agent, user_id, subject);
CREATE INDEX timers_held ON timers (holder) WHERE holder <> '';
