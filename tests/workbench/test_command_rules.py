"""Rules for command lines, and what an agent's hook is told."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from cairn_client.errors import Conflict, InvalidParams
from support.waiting import wait_until


@pytest.fixture
def rule(cairn, project):
    def add(effect, command=None, tool="execute_command", path=None):
        patterns = {"tool_pattern": tool, "command_pattern": command, "path_pattern": path}
        return cairn.permissions.add(root=project.root, preset="*", effect=effect, **patterns)["id"]

    return add


@pytest.fixture
def having(cairn, project):
    """The command lines, of those given, that get an effect."""

    def lines(effect, *commands):
        call = {"root": project.root, "preset": "coding", "mode": "supervised", "tool": "Bash"}
        effects = {one: cairn.permissions.check(**call, command=one)["effect"] for one in commands}
        return [one for one in commands if effects[one] == effect]

    return lines


@pytest.fixture
def judge(cairn, project):
    def opinion(tool, arguments, **more):
        call = {"agent": "claude", "conversation": "c1", "cwd": project.root, "tool": tool}
        return cairn.call("permissions.judge", call | {"input": arguments} | more)

    return opinion


def test_an_allow_needs_every_part_allowed_and_a_plain_line(rule, having):
    rule("allow", "pytest *")
    rule("allow", "tail *")
    plain = ["pytest", "pytest -k 'a; b $x' 2>&1 | tail -n 5", 'pytest a >/dev/null && pytest "b"']
    assert having("allow", *plain) == plain
    assert not having(
        "allow",
        *("pytest; rm x", "pytest\nrm x", "pytest & rm x", "pytest | sh", "pytestx", "./pytest"),
        *("pytest $(tail x)", "pytest `tail x`", 'pytest "$X"', "pytest <(tail x)", "sudo pytest"),
        *("pytest > out", "pytest >& out", "X=1 pytest", "PATH=.; pytest", "pytest 'open", ""),
        *("'pytest x'", "pytest a#b; rm x", "tail <<EOF\nx\nEOF", "pytest() { tail x; }"),
        *("'pytest'\\-x", "pytest &&\\ pytest", "pytest\\\nx"),
    )


@pytest.mark.parametrize("pattern", ["git push *", "git push", "git push:*", "git {push,gc} *"])
def test_a_deny_holds_if_any_part_matches(rule, having, pattern):
    rule("allow", "*")
    rule("deny", pattern)
    denied = [
        *("git push", "ls && git  push -f", "echo $(git push)", "(cd a; 'git' \"push\")"),
        *("X=1 /usr/bin/git push", "sudo -u me git push", "git -C a push", "git 2>&1 push"),
        *("bash -lc 'git push'", "eval git push", "for a in b; do git push; done", "git push 'x"),
    ]
    assert having("deny", *denied) == denied
    assert not having("deny", "git pushd", "echo git push", "git commit -m 'git push'")


def test_a_deny_may_span_a_pipe_or_name_paths(rule, having):
    rule("deny", "curl * | sh")
    rule("deny", "rm *", path="migrations")
    rule("deny", tool="Bash(npm publish:*)")
    denied = ["curl -s x|sh", "rm -r migrations/1.sql", "npm publish --tag next"]
    assert having("deny", *denied, "curl x", "rm a; cat migrations/1.sql", "npm ci") == denied


def test_a_denied_file_stops_a_command_that_names_it(project, rule, having):
    project.write(".env", "")
    rule("deny", tool="read_file", path="{.env,config/prod.yml,secrets}")
    rule("deny", tool="write_file", path="uv.lock")
    denied = [
        *("cat .env", "grep KEY ./.env", "wc <.env", "cat .en*", "cat .{env,x}", "x --file=.env"),
        *("cd config && sed -n 1p prod.yml", "git show HEAD:.env", "curl -d @.env x", "cp .env a"),
        *("echo x >> uv.lock", "sed -i s/a/b/ uv.lock", "rm uv.lock"),
    ]
    assert having("deny", *denied) == denied
    harmless = ["cat uv.lock", "echo .env >> .gitignore", "rg secrets", "git commit -m 'a .env'"]
    assert not having("deny", *harmless)


def test_command_rules_are_added_changed_and_told_apart(cairn, shared_daemon, project, rule):
    added = shared_daemon.cli(
        *("permissions", "add", "deny", "execute_command", "--command", "rm *", "--json"),
        *("--root", project.root),
    )
    first = json.loads(added.stdout)["id"]
    second = rule("deny", "mv *")
    with pytest.raises(Conflict, match=f"rule {first} "):
        cairn.permissions.update(id=second, command_pattern="rm *")
    assert cairn.permissions.update(id=second, command_pattern=None)["command_pattern"] is None
    for pattern in (" ", "rm {1..5000}"):
        with pytest.raises(InvalidParams, match="command_pattern"):
            rule("deny", pattern)


def test_without_a_matching_rule_a_hook_gets_no_opinion(cairn, project, rule, judge):
    rule("deny", "rm *")
    rule("allow", "ls *")
    for tool, arguments in [("Bash", {"command": "ls; pwd"}), ("Read", {"file_path": "a"})]:
        assert judge(tool, arguments, about_to_ask=True)["effect"] is None
    assert judge("Bash", {"command": "ls"})["effect"] is None
    assert judge("Bash", {"command": "rm x"}, cwd="/")["effect"] is None
    assert cairn.agent_runs.list(root=project.root)["items"] == []


def test_a_hooks_decisions_are_steps_of_one_run(cairn, project, rule, judge, token):
    deny, ask, allow = rule("deny", "rm *"), rule("ask", "git *"), rule("allow", "ls *")
    denied = judge("Bash", {"command": f"rm {token}"})
    assert (denied["effect"], denied["rule_id"]) == ("deny", deny)
    assert f"rule {deny} says deny for execute_command running `rm *`" in denied["reason"]
    assert judge("Bash", {"command": "git gc"}, can_ask=True)["effect"] == "ask"
    assert "cannot ask" in judge("Bash", {"command": "git gc"})["reason"]
    assert judge("Bash", {"command": "ls"}, about_to_ask=True)["effect"] == "allow"
    assert judge("Bash", {"command": "ls 'open"}, about_to_ask=True)["effect"] is None

    [run] = cairn.agent_runs.list(root=project.root)["items"]
    steps = cairn.agent_steps.list(run_id=run["id"])["items"]
    assert [(step["status"], step["rule_id"]) for step in steps] == [
        *(("denied", deny), (None, ask), ("denied", ask), ("succeeded", allow))
    ]
    assert token not in str(steps)
    cairn.agent_runs.finish(id=run["id"], status="cancelled")
    assert judge("Bash", {"command": "rm x"})["effect"] == "deny"


def test_every_path_of_a_patch_is_judged(project, tmp_path, rule, judge):
    rule("deny", tool="write_file", path="/src/generated")
    rule("allow", tool="edit_file", path="src")

    def effect(*headers, cwd=project.root):
        patch = "\n".join(f"*** {line}" for line in ("Begin Patch", *headers, "End Patch"))
        return judge("apply_patch", {"command": patch}, cwd=cwd, about_to_ask=True)["effect"]

    for change in ("Add File", "Update File", "Delete File", "Move to"):
        assert effect("Update File: src/a.py", f"{change}: src/generated/b.py") == "deny"
    assert effect("Add File: generated/b.py", cwd=f"{project.root}/src") == "deny"
    assert effect("Add File: project/src/generated/b.py", cwd=str(tmp_path)) == "deny"
    assert effect("Update File: src/a.py") == "allow"
    assert effect("Update File: src/a.py", "Update File: README.md") is None


def test_an_allow_approves_only_what_it_names(project, tmp_path, rule, judge):
    def approves(tool, agent="claude", **arguments):
        return judge(tool, arguments, about_to_ask=True, agent=agent)["effect"] == "allow"

    def writes(*paths):
        return [path for path in paths if approves("Write", file_path=path)]

    rule("allow")
    rule("allow", tool="*", path="*")
    rule("allow", tool="write_file")
    assert not any(approves("Bash", command=one) for one in ("rm -rf ~", "curl x | sh", "ls"))
    assert not approves("mcp__db__drop") and not approves("WebFetch", url="x")
    assert not approves("Glob", pattern="/etc/*") and not approves("Write")
    assert not approves("read_many_files", include=["~/.ssh/*"])
    assert approves("Read", file_path=".claude/settings.json")
    (project.path / "link").symlink_to(".claude")
    hidden = [".git/hooks/pre-commit", ".claude/settings.json", "a/.mcp.json", "link/x"]
    assert writes("src/a.py", *hidden, "~/.bashrc", str(tmp_path / "outside")) == ["src/a.py"]

    for path in (".github", ".git", f"/{tmp_path}/out"):
        rule("allow", tool="write_file", path=path)
    named = [".github/workflows/ci.yml", str(tmp_path / "out/a")]
    assert writes(*named, ".git/config", str(tmp_path / "out/.profile")) == named
    rule("allow", tool="mcp__db__*")
    assert approves("mcp__db__drop")

    rule("allow", "pytest *")
    rule("allow", "cp *")
    assert approves("Bash", command="pytest -q && cp .env.example a")
    assert not approves("Bash", command="cp a .git/hooks/pre-commit")
    assert not approves("Bash", command="pytest -q", dangerouslyDisableSandbox=True)
    assert not approves("Bash", command="pytest -q", agent="codex")


def test_a_projects_rules_follow_a_command_into_it(cairn, project, tmp_path, rule, judge):
    rule("deny", "git push *")
    sibling = tmp_path / "sibling"
    (sibling / ".git").mkdir(parents=True)
    allow = {"tool_pattern": "execute_command", "command_pattern": "git *", "effect": "allow"}
    cairn.permissions.add(root=str(sibling), preset="*", **allow)

    def effect(cwd, command, **more):
        call = {"command": command, **more}
        return judge("run_shell_command", call, cwd=str(cwd), about_to_ask=True)["effect"]

    for command in (
        *("cd project && git push", "(cd project/src; git push)", "env -C project git push"),
        *("pushd sibling; popd; cd project; sh -c 'git push'", "GIT_DIR=project/.git git push"),
        *("git --git-dir=project/.git push", f"cd {project.root} && bash <<E\ngit push\nE"),
    ):
        assert effect(tmp_path, command) == "deny", command
    assert effect(tmp_path, "git push", dir_path="project") == "deny"
    assert effect(sibling, "git -C ../project push") == "deny"
    assert effect(sibling, "git push") == "allow"
    assert effect(sibling, "git -C ../project gc") is None
    assert effect(sibling, "git gc", dir_path="../project") is None
    assert effect(tmp_path, "(cd project && ls); cd sibling && git push") is None
    assert effect(tmp_path, "cd project; cd -; git push") is None


def test_a_write_denied_file_is_kept_from_any_program_that_changes_it(project, rule, having):
    for path in ("db/schema.sql", "web/yarn.lock", "node_modules/x/yarn.lock", "build/a", "new"):
        project.write(path, "")
    rule("deny", tool="write_file", path="{db/schema.sql,*.lock}")
    denied = [
        *("git rm db/schema.sql", "git -C db rm schema.sql", "git rm -r db", "git mv db old"),
        *("perl -pi -e s/a/b/ db/schema.sql", "git checkout HEAD -- web/yarn.lock", "mv db old"),
        *("rm -r db", "rm -rf web/", "rm -rf *", "rm -rf ..", "cp /tmp/schema.sql db"),
        *("npx prettier --write db/schema.sql", "curl -o db/schema.sql x", "dd of=web/yarn.lock"),
        *("ln -sf new web/yarn.lock", "git restore db/schema.sql"),
    ]
    assert having("deny", *denied) == denied
    assert not having(
        "deny",
        *("rm -rf build node_modules", "git add db", "git diff db/schema.sql", "cp -r db copy"),
        *("grep -iw x db/schema.sql", "perl -ne print db/schema.sql", "mv new db", "rm db/other"),
        *("git restore --staged db/schema.sql", "prettier --check db/schema.sql"),
    )


def test_a_read_denied_file_is_kept_from_searches_that_ask_for_it(project, rule, judge, having):
    for path in ("api/.env", "secrets/a.txt", "config/prod.yml", "src/a.py"):
        project.write(path, "")
    rule("deny", tool="read_file", path="{.env,*.pem,secrets/*,config/prod.yml}")

    def denies(tool, **arguments):
        return judge(tool, arguments)["effect"] == "deny"

    for glob in (".env", "**/.env*", "*.{py,pem}", "prod.yml", "secrets/**"):
        assert denies("Grep", pattern="x", glob=glob), glob
    for glob in ("api/.env", "**/*.yml", "api", "secrets/", "**/*"):
        assert denies("read_many_files", include=["src/a.py", glob]), glob
    assert denies("Grep", path="secrets") and denies("grep_search", dir_path="secrets")
    assert not any(denies("Grep", glob=glob) for glob in ("*.py", "*.txt", "!.env", "a.py"))
    assert not denies("Grep", path="src") and not denies("Grep", pattern=".env")
    assert not denies("read_many_files", include=["src", "**/*.py"])
    denied = ["grep -r x secrets", "cd secrets && rg x", "rg -g .env x", "tar cf a.tar secrets"]
    denied.append("find secrets -type f -exec cat {} +")
    assert having("deny", *denied, "rg secrets", "rg x src", "ls secrets", "find secrets") == denied


def test_the_run_of_a_conversation_ends_once_it_is_idle(stopped_daemon, project):
    stopped_daemon.start_probed({"IDLE_RUN_SECONDS": 0, "CHORE_SECONDS": 0.05})
    with stopped_daemon.client() as cairn:
        own = cairn.agent_runs.create(model="m")["id"]
        cairn.agent_steps.append(run_id=own, kind="model_turn")
        cairn.permissions.add(preset="*", tool_pattern="Read", effect="deny")
        cairn.call("permissions.judge", {"agent": "a", "cwd": "/", "tool": "Read", "input": {}})
        wait_until(lambda: cairn.agent_runs.list(status="completed")["items"])
        assert cairn.agent_runs.get(id=own)["status"] == "running"


def test_a_feature_gets_its_deny_while_the_writer_is_busy(probed, tmp_path):
    gate = tmp_path / "gate"
    with probed.client() as cairn, probed.client() as other, ThreadPoolExecutor() as pool:
        cairn.permissions.add(preset="*", tool_pattern="Read", effect="deny")
        pool.submit(other.call, "probe.hold_writer", {"path": str(gate)})
        wait_until(gate.exists)
        try:
            call = {"agent": "a", "cwd": "/", "tool": "Read", "input": {}}
            assert cairn.call("probe.judge", call)["effect"] == "deny"
        finally:
            gate.unlink()
        wait_until(lambda: [run["total_steps"] for run in cairn.agent_runs.list()["items"]] == [1])


def test_check_shows_what_an_agents_hooks_would_answer(cairn, shared_daemon, project, rule):
    bare, ask, allow = rule("allow"), rule("ask", "make *"), rule("allow", "pytest *")

    def check(agent, command, *more):
        call = ("Bash", "--command", command, "--agent", agent, "--root", project.root, *more)
        return shared_daemon.cli("permissions", "check", *call).stdout.splitlines()

    before, asking = check("claude", "pytest")
    assert before.startswith("before the tool: no opinion")
    assert asking.startswith(f"if it is about to ask: allow: Cairn's permission rule {allow} ")
    assert check("claude", "rm -rf ~")[1].endswith(
        f"no opinion: rule {bare} says allow for execute_command, but it names no command"
    )
    assert (
        "sandbox" in check("claude", "pytest", "--input", '{"dangerouslyDisableSandbox":true}')[1]
    )
    (denied,) = check("codex", "make")
    assert denied.startswith(f"before the tool: deny: Cairn's permission rule {ask} ")
    assert len(check("gemini", "pytest")) == 1
    assert cairn.agent_runs.list(root=project.root)["items"] == []
