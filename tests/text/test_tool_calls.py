import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cairnd.text.shell import parse_command_line
from cairnd.text.tool_calls import read_tool_call

PATCH = """*** Begin Patch
*** Update File: a.py
*** Move to: b.py
@@
+*** Add File: only/text.py
*** Add File: with space.md
*** Delete File: /abs/c.py
*** End Patch"""


def files(tool, **arguments):
    found = read_tool_call(tool, arguments, "/w").files()
    return [f"{access} {os.path.normpath(path)}" for path, access in found]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cat a.py 'b c.py' 2>/dev/null", ["read /w/a.py", "read /w/b c.py"]),
        ("sed -n '1,80p' a.py | head -n 5", ["read /w/a.py"]),
        ("sed -i '' -e s/a/b/ a.py", ["edit /w/a.py"]),
        ("nl -ba a.py && tail -c 9 $HOME/b", ["read /w/a.py", "read ~/b"]),
        ("(cd src && cat a.py); cat b.py", ["read /w/src/a.py", "read /w/b.py"]),
        ("cat > a.py <<'EOF'\ncat b.py\nEOF", ["edit /w/a.py"]),
        ("bash -lc 'cd src; cp a b'", ["read /w/src/a", "edit /w/src/b"]),
        (["bash", "-lc", "cat a.py"], ["read /w/a.py"]),
        ("cd s && apply_patch <<EOF\n*** Add File: a\nEOF", ["edit /w/s/a"]),
        ("pytest tests/a.py; echo cat b.py", []),
        (" && ".join(["cat a"] * 3000), ["read /w/a"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_files_of_a_command_line(command, expected):
    assert files("Bash", command=command) == expected


def test_the_files_of_agents_tools():
    assert files("Read", file_path="/x/a") == files("view", path="/x/a") == ["read /x/a"]
    assert files("replace", file_path="a") == files("Write", file_path="a") == ["edit /w/a"]
    assert files("run_shell_command", command="cat a", dir_path="src") == ["read /w/src/a"]
    assert files("apply_patch", command=PATCH) == [
        f"edit {path}" for path in ("/w/a.py", "/w/b.py", "/w/with space.md", "/abs/c.py")
    ]
    assert files("Grep", path="src") == files("Read", file_path=7) == files("Bash") == []


@pytest.mark.parametrize(
    ("tool", "arguments", "globs"),
    [
        ("Grep", {"glob": "*.{ts,js},.env !*.md"}, ["*.{ts,js}", ".env"]),
        ("grep_search", {"include_pattern": "*.pem"}, ["*.pem"]),
        ("read_many_files", {"include": ["a b.md", "src/**"]}, ["a b.md", "src/**"]),
        ("Glob", {"glob_pattern": ".env"}, []),
    ],
)
def test_the_globs_that_pick_what_a_tool_prints(tool, arguments, globs):
    assert read_tool_call(tool, arguments).globs == globs


@pytest.mark.parametrize(
    ("agent", "tool", "more", "leaves"),
    [
        ("claude", "Monitor", {}, False),
        ("claude", "Bash", {"dangerouslyDisableSandbox": False}, False),
        ("claude", "Bash", {"dangerouslyDisableSandbox": True}, True),
        ("codex", "Bash", {}, True),
        ("", "exec_command", {"sandbox_permissions": "require_escalated"}, True),
    ],
)
def test_a_command_that_may_leave_the_sandbox(agent, tool, more, leaves):
    use = read_tool_call(tool, {"command": "pytest", **more}, agent=agent)
    assert (use.tool, use.may_leave_sandbox) == ("execute_command", leaves)


PIECES = [*"ab  \n\t;&|()#'\"\\=!{}$`", "a ", "b ", " a", "&&", "\\\n", " 2>&1", "\r", "$(b)"]
# Neither a nor b exists, so bash hands every command that it would run to this function.
REPORT = 'command_not_found_handle() { printf "%s\\0" "$*" >&9; }; exec 9>&1; PATH=/nowhere\n'


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map(lambda pieces: "a " + "".join(pieces)))
def test_bash_runs_nothing_in_a_plain_line_that_was_not_seen(text):
    line = parse_command_line(text)
    if line.is_plain:
        ran = subprocess.run(["bash", "-c", REPORT + text], capture_output=True).stdout.decode()
        assert set(ran.split("\0")[:-1]) <= {command.text for command in line.commands}
