"""What docs/api.md promises, checked on every store."""
