-- The includes that `cairn init` has seen in a project's cairn.toml. One that is gone from there
-- was removed by the user, so its files are left alone.
CREATE TABLE adopted_includes (
    project TEXT NOT NULL,
    glob TEXT NOT NULL,
    PRIMARY KEY (project, glob)
) STRICT, WITHOUT ROWID;

-- The dead mentions that an agent has been told of, in a project without a memory.
CREATE TABLE told_mentions (
    project TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (project, digest)
) STRICT, WITHOUT ROWID;
