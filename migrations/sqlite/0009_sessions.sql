-- The sessions of those who sign in to the pages are secrets too, and end by themselves.
ALTER TABLE secrets ADD COLUMN expires_at BIGINT;
CREATE INDEX secrets_by_expiry ON secrets (agent, expires_at) WHERE expires_at IS NOT NULL;
