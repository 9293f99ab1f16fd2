-- Null for a fact of an older release, until its words have been read.
ALTER TABLE facts ADD COLUMN pinned BIGINT;
CREATE INDEX facts_pinned ON facts (space, user_id) WHERE COALESCE(pinned, 1) = 1;
