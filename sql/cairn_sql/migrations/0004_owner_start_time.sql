-- The same text as `processes.start_time`, which names the boot. It replaces `owner_started`, which
-- does not, and which is read only for a run that has no `owner_start_time`.
ALTER TABLE agent_runs ADD COLUMN owner_start_time TEXT;
