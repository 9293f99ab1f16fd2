-- One row for each action. `line` is the whole record, and the columns before it are for finding it.
CREATE TABLE ledger (
    number BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    agent TEXT NOT NULL,
    -- Empty once an operator has erased the user.
    user_id TEXT NOT NULL,
    conversation BIGINT REFERENCES conversations ON DELETE SET NULL,
    -- Set when the conversation is deleted.
    kept_until BIGINT,
    id TEXT NOT NULL,
    target_key TEXT NOT NULL,
    tool TEXT NOT NULL,
    status TEXT NOT NULL,
    -- The role that it waits for here.
    role TEXT NOT NULL,
    is_held_elsewhere BIGINT NOT NULL,
    decided_by TEXT NOT NULL,
    asked_at BIGINT NOT NULL,
    sent_at BIGINT NOT NULL,
    lapses_at BIGINT NOT NULL,
    line TEXT NOT NULL,
    UNIQUE (conversation, id)
);
CREATE INDEX ledger_in_order ON ledger (agent, number);
CREATE INDEX ledger_by_id ON ledger (agent, id);
CREATE INDEX ledger_by_user ON ledger (agent, user_id, target_key, sent_at);
CREATE INDEX ledger_waiting ON ledger (agent, is_held_elsewhere, lapses_at) WHERE status = 'waiting';
CREATE INDEX ledger_unknown ON ledger (agent, user_id) WHERE status = 'unknown';
CREATE INDEX ledger_outliving ON ledger (agent, kept_until) WHERE conversation IS NULL;

-- Actions that a rule on `recent` is judging now. Each counts until it has its row above, or its turn ends.
CREATE TABLE judged (
    conversation BIGINT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    id TEXT NOT NULL,
    target_key TEXT NOT NULL,
    action TEXT NOT NULL,
    PRIMARY KEY (conversation, id)
);
