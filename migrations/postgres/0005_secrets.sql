-- Users' OAuth tokens, and the sign-ins that they have begun. `sealed` is encrypted.
CREATE TABLE secrets (
    agent TEXT NOT NULL,
    user_id TEXT NOT NULL,
    name TEXT NOT NULL,
    -- A hash of a sign-in's `state`.
    handle TEXT,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (agent, user_id, name)
);
CREATE UNIQUE INDEX secrets_by_handle ON secrets (agent, handle) WHERE handle IS NOT NULL;
