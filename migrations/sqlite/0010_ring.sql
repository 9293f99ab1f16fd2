DROP VIEW live_workers;
CREATE VIEW live_workers AS SELECT id, agent, true AS adopts FROM workers;
