-- A request is kept whole, or as the text between the `head` and `tail` bytes that it shares with the one at `base`.
CREATE TABLE model_calls (
    conversation BIGINT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    at BIGINT NOT NULL,
    turn BIGINT NOT NULL,
    purpose TEXT NOT NULL,
    base BIGINT NOT NULL,
    head BIGINT NOT NULL,
    tail BIGINT NOT NULL,
    about TEXT NOT NULL,
    request TEXT NOT NULL,
    PRIMARY KEY (conversation, at)
);

-- `team` is the front agent. `holder` is a hash of the day and the user, so that an erasure resets no budget.
CREATE TABLE usage (
    team TEXT NOT NULL,
    day TEXT NOT NULL,
    holder TEXT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    user_id TEXT NOT NULL,
    input BIGINT NOT NULL,
    cached BIGINT NOT NULL,
    output BIGINT NOT NULL,
    calls BIGINT NOT NULL,
    -- In billionths. Null if no call had a price.
    cost BIGINT,
    PRIMARY KEY (team, day, holder, agent, model)
);

-- What each agent and tool server offered when it was last asked.
CREATE TABLE listings (agent TEXT NOT NULL, source TEXT NOT NULL, listing TEXT NOT NULL, PRIMARY KEY (agent, source));

CREATE INDEX turns_by_time ON turns (agent, updated_at);
