ALTER TABLE permission_rules ADD COLUMN command_pattern TEXT CHECK (command_pattern <> '');

DROP INDEX permission_rules_distinct;
-- NULLs are distinct in a UNIQUE index, so they are indexed as ''.
CREATE UNIQUE INDEX permission_rules_distinct ON permission_rules (
    ifnull(project, ''), preset, tool_pattern, ifnull(path_pattern, ''), effect,
    ifnull(command_pattern, '')
);

-- Set on a run that holds the decisions given to an agent's hooks: that agent's id for its
-- conversation, or '' if it gave none.
ALTER TABLE agent_runs ADD COLUMN agent_conversation TEXT;
