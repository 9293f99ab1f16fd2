-- Times are microseconds since 1970. The PostgreSQL schema differs in types, and in how it knows a live worker.

-- One process serves an agent at a time, and replaces the row of the one before.
CREATE TABLE workers (id BIGINT PRIMARY KEY, agent TEXT NOT NULL UNIQUE, beats BIGINT NOT NULL DEFAULT 0);
CREATE VIEW live_workers AS SELECT id FROM workers;

-- `owner` is null exactly when every accepted turn has finished.
CREATE TABLE conversations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL,
    user_id TEXT NOT NULL,
    session TEXT NOT NULL,
    title TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    owner BIGINT,
    fence BIGINT NOT NULL,
    accepted BIGINT NOT NULL,
    finished BIGINT NOT NULL DEFAULT 0,
    snapshot BIGINT NOT NULL DEFAULT 0,
    UNIQUE (agent, user_id, session)
);
CREATE INDEX conversations_owned ON conversations (agent, owner) WHERE owner IS NOT NULL;

-- The inbox. `state` and `last_seq` are null until the turn ends.
CREATE TABLE turns (
    conversation BIGINT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    number BIGINT NOT NULL,
    agent TEXT NOT NULL,
    user_id TEXT NOT NULL,
    id TEXT NOT NULL,
    task TEXT NOT NULL,
    ticket TEXT NOT NULL,
    worker BIGINT NOT NULL,
    retry_key TEXT,
    cancelled BIGINT NOT NULL DEFAULT 0,
    state TEXT,
    last_seq BIGINT,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (conversation, number)
);
CREATE UNIQUE INDEX turns_by_id ON turns (agent, user_id, id);
CREATE INDEX turns_by_task ON turns (agent, user_id, task, number);
CREATE UNIQUE INDEX turns_by_retry_key ON turns (agent, user_id, retry_key) WHERE retry_key IS NOT NULL;
CREATE INDEX turns_cancelled ON turns (cancelled) WHERE cancelled = 1;

-- The journal.
CREATE TABLE entries (
    conversation BIGINT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    turn BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    fence BIGINT NOT NULL,
    format BIGINT NOT NULL,
    events TEXT NOT NULL,
    PRIMARY KEY (conversation, turn, seq)
);

CREATE TABLE approvals (
    conversation BIGINT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    id TEXT NOT NULL,
    decided_in TEXT,
    PRIMARY KEY (conversation, id)
);

-- Turns whose message has not been read for facts.
CREATE TABLE extractions (
    conversation BIGINT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    turn TEXT NOT NULL,
    agent TEXT NOT NULL,
    user_id TEXT NOT NULL,
    said_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL DEFAULT 0,
    attempts BIGINT NOT NULL DEFAULT 0,
    worker BIGINT,
    PRIMARY KEY (conversation, turn)
);
CREATE INDEX extractions_by_user ON extractions (agent, user_id);

CREATE TABLE facts (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    space TEXT NOT NULL,
    user_id TEXT NOT NULL,
    text TEXT NOT NULL,
    strategy TEXT NOT NULL,
    source TEXT,
    relayed BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    digest TEXT NOT NULL,
    terms TEXT NOT NULL,
    vector_model TEXT NOT NULL DEFAULT '',
    vector BLOB,
    UNIQUE (space, user_id, digest)
);
-- A keyword search reads this index alone.
CREATE INDEX facts_for_search ON facts (space, user_id, strategy, number, expires_at, terms);
CREATE INDEX facts_by_vector_model ON facts (space, vector_model, user_id);
CREATE INDEX facts_expiring ON facts (expires_at) WHERE expires_at IS NOT NULL;

-- Hashes of the words of forgotten facts, so that older messages cannot bring them back.
CREATE TABLE forgotten (space TEXT NOT NULL, user_id TEXT NOT NULL, at BIGINT NOT NULL, trace TEXT NOT NULL);
CREATE INDEX forgotten_by_user ON forgotten (space, user_id, at);

-- The bundled restaurant.
CREATE TABLE bookings (
    id TEXT NOT NULL,
    guest_id TEXT NOT NULL,
    date TEXT NOT NULL,
    booking TEXT NOT NULL,
    PRIMARY KEY (date, id)
);
CREATE INDEX bookings_by_guest ON bookings (guest_id, date);
