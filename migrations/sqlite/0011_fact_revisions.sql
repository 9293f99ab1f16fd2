-- A process keeps an index of a user's facts for as long as their revision stands, and reads only the newer facts.
CREATE TABLE fact_revisions (counter BIGINT PRIMARY KEY, revision BIGINT NOT NULL);
CREATE INDEX facts_in_order ON facts (space, user_id, number);

DROP INDEX facts_for_search;
CREATE INDEX facts_by_strategy ON facts (space, user_id, strategy, number);

-- Without statistics, SQLite takes an index for the columns that it matches, and not for being partial.
DROP INDEX facts_pinned;
CREATE INDEX facts_pinned ON facts (space, user_id, COALESCE(pinned, 1)) WHERE COALESCE(pinned, 1) = 1;
