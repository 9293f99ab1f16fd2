CREATE TABLE files (
    id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    user_id TEXT NOT NULL,
    -- Its name, type and kind.
    about TEXT NOT NULL,
    bytes BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    -- 0 while its chunks are written, 1 when it is whole, 2 once a conversation has had it.
    stage BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX files_by_user ON files (agent, user_id, id);
CREATE INDEX files_unused ON files (agent, created_at) WHERE stage < 2;

CREATE TABLE file_chunks (
    file TEXT NOT NULL REFERENCES files ON DELETE CASCADE,
    -- 0 for the file itself, 1 for what a model gets of it.
    side BIGINT NOT NULL,
    number BIGINT NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (file, side, number)
);

CREATE TABLE file_uses (
    conversation BIGINT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    file TEXT NOT NULL REFERENCES files ON DELETE CASCADE,
    PRIMARY KEY (conversation, file)
);
CREATE INDEX file_uses_by_file ON file_uses (file);

-- What was read from each of the operator's documents, under a hash of its path and bytes.
CREATE TABLE documents (agent TEXT NOT NULL, digest TEXT NOT NULL, passages TEXT NOT NULL, PRIMARY KEY (agent, digest));
