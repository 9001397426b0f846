"""A deny holds whichever folder asks, and however its patterns are spelled."""

import pytest

from support.project import Project


@pytest.fixture
def rule(cairn, project):
    def add(effect, path=None, tool="*"):
        rule = {"tool_pattern": tool, "path_pattern": path, "effect": effect}
        return cairn.permissions.add(root=project.root, preset="p", **rule)["id"]

    return add


@pytest.fixture
def check(cairn, project):
    def effect(path, tool="write_file", root=project.path):
        call = {"root": str(root), "preset": "p", "mode": "supervised", "tool": tool}
        return cairn.permissions.check(**call, path=path and str(path))["effect"]

    return effect


@pytest.fixture
def submodule(project, tmp_path):
    library = Project.create(tmp_path / "library")
    library.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "lib")
    return project.path / "lib"


def test_a_deny_holds_from_a_package_with_its_own_memory(project, rule, check):
    package = project.path / "pkg"
    (package / ".agent-memory").mkdir(parents=True)
    rule("deny", "pkg/secrets/**")
    assert check("secrets/key", root=package) == check("pkg/secrets/key") == "deny"
    assert check("public/key", root=package) == "ask"


def test_a_deny_holds_inside_a_submodule_and_an_allow_does_not(cairn, submodule, rule, check):
    rule("deny", ".env")
    rule("deny", tool="fetch")
    rule("deny", "/README.md")
    rule("allow", "*.md")
    for path in (".env", "../.env", "../README.md"):
        assert check(path, root=submodule) == "deny"
    assert check(None, "fetch", submodule) == "deny"
    assert check("README.md", root=submodule) == "ask"
    listed = cairn.permissions.list(root=str(submodule), preset="p")["items"]
    assert [one["effect"] for one in listed] == ["deny"] * 3


def test_a_deny_holds_in_every_worktree_from_anywhere(project, tmp_path, rule, check):
    project.commit()
    worktrees = [project.path, project.path / ".worktrees/fix", tmp_path / "beside"]
    for worktree in worktrees[1:]:
        project.git("worktree", "add", worktree)
    other = Project.create(tmp_path / "other").path
    rule("deny", "config/prod.yml")
    for root in [*worktrees, other]:
        assert {check(top / "config/prod.yml", root=root) for top in worktrees} == {"deny"}
    assert check("config/prod.yml", root=other) == "ask"


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        *((one, "certs/a.key") for one in ("*.{pem,key}", "*.{pem, key}", "*.pem|*.key")),
        *((one, "certs/a.key") for one in ("*.pem, *.key", "*.(pem|key)", "certs\\*.key")),
        ("app/[id]/page.tsx", "app/[id]/page.tsx"),
        ("app/[[...slug]]/*.{ts,tsx}", "app/[[...slug]]/page.tsx"),
        ("app/[id]/*.[jt]s", "app/[id]/route.ts"),
        ("$HOME/.ssh", "~/.ssh/config"),
    ],
)
def test_a_path_spelling_denies_and_allows_nothing_new(rule, check, pattern, path):
    rule("allow", pattern)
    assert check(path) == "ask"
    rule("deny", pattern)
    assert (check(path), check("app/other.txt")) == ("deny", "ask")


def test_a_deny_takes_brackets_that_are_no_character_class(rule, check):
    rule("deny", "app/[user-id]/**")
    assert check("app/[user-id]/page.tsx") == "deny"


@pytest.mark.parametrize(
    "pattern",
    [
        *("{write_file,edit_file}", "write_file|edit_file", "write_file, edit_file"),
        *("(write|edit)_file", "Edit|Write", "edit_.*", "EDIT_FILE", "Edit(./a.py)"),
    ],
)
def test_a_tool_spelling_denies_and_allows_nothing_new(rule, check, pattern):
    rule("allow", tool=pattern)
    assert check("a.py", "edit_file") == "ask"
    rule("deny", tool=pattern)
    assert (check("a.py", "edit_file"), check("a.py", "read_file")) == ("deny", "ask")


def test_agents_names_stand_for_ours(rule, check):
    rule("allow", "src", "read_file")
    rule("deny", ".env", "read_file")
    rule("deny", "uv.lock", "edit_file")
    assert check("src/a.py", "Read") == "allow"
    assert check(".env", "Read") == check(".env", "Grep") == "deny"
    assert {check("uv.lock", tool) for tool in ("Edit", "replace", "Write")} == {"deny"}
    assert check("uv.lock", "Read") == "ask"
