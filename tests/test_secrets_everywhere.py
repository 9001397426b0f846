"""A secret that only its name gives away is kept out of each way in and out."""

import json

import pytest

from cairn_client.errors import Refused
from cairnd.text.secrets import MASK
from support.transcripts import claude_line, json_lines, text_block
from text.secret_forms import KEYS, PASSWORDS, each_of

OLD, NEW = "q7Zt" + "R2mXv9LbK4nWc8HsJ3dYp6Fg", "h4Tn" + "B8sKd2WqZ6xMv3RcL9jFy5Pa"


def test_no_form_reaches_the_database_by_an_import(daemon, client, home, tmp_path):
    lines = []
    for number, form in enumerate(each_of(PASSWORDS) + each_of(KEYS)):
        text = form.replace("§", OLD)
        call = {"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"command": text}}
        failure = {"type": "tool_result", "tool_use_id": f"t{number}", "is_error": True}
        lines += [
            claude_line("s", f"u{number}", "user", text_block(text)),
            claude_line("s", f"a{number}", "assistant", [call]),
            claude_line("s", f"r{number}", "user", [failure | {"content": f"Exit 1\n{text}"}]),
        ]
    (tmp_path / "s.jsonl").write_text(json_lines(*lines))
    daemon.cli("import", tmp_path / "s.jsonl")
    daemon.stop()
    stored = (home / "cairn.db").read_bytes()
    assert stored.count(MASK.encode()) >= len(lines)
    assert OLD[4:].lower().encode() not in stored.lower()


def test_a_step_holds_no_file_that_a_command_would_write(client, project):
    client.permissions.add(preset="*", tool_pattern="Bash", command_pattern="cat *", effect="deny")
    command = f"cat > .env <<'EOF'\nDOOR=sesame\nEOF\nPGPASSWORD={OLD} psql"
    call = {"agent": "claude", "cwd": project.root, "tool": "Bash", "input": {"command": command}}
    assert client.call("permissions.judge", call)["effect"] == "deny"
    [run] = client.agent_runs.list()["items"]
    [step] = client.agent_steps.list(run_id=run["id"])["items"]
    stored = json.loads(step["arguments"])["command"]
    assert stored == f"cat > .env <<'EOF'\n…\nEOF\nPGPASSWORD={MASK} psql"


def test_a_record_is_refused_a_password_but_not_a_default(cairn, project):
    with pytest.raises(Refused, match="value of PGPASSWORD"):
        cairn.memory.create(root=project.root, title="Connect with PGPASSWORD=hunter22 psql")
    cairn.memory.create(root=project.root, title="Tests use postgres://postgres:postgres@localhost")


def test_a_changed_secret_is_seen_and_never_shown(shared_daemon, cairn, project):
    def write(secret):
        project.write(".env", f"DOOR=sesame-{secret[:4].lower()}\n")
        project.write("db.yml", f"user: app\npassword: {secret}\n")
        project.write("pod.yml", f"- name: DB_PASSWORD\n  value: {secret}\n")

    write(OLD)
    project.commit()
    for name, source in [("env", ".env"), ("db", "db.yml"), ("pod", "pod.yml:2")]:
        cairn.memory.create(root=project.root, id=name, title=f"About {name}", sources=[source])
    project.write(".gitignore", ".env\n")
    project.git("rm", "--cached", ".env")
    project.commit()
    write(NEW)

    queue = cairn.memory.review(root=project.root)
    diffs = {item["id"]: item["sources"][0]["check"]["diff"] for item in queue["items"]}
    assert diffs["db"].endswith(f"@@\n user: app\n-password: {MASK}\n+password: {MASK}")
    assert diffs["pod"].endswith(f"@@ -2 +2 @@\n-  value: {MASK}\n+  value: {MASK}")
    assert "hidden because git ignores it" in diffs["env"]
    commands = [("review",), ("report", "--output", "-"), ("show", "env", "--json")]
    shown = [shared_daemon.cli(*each, cwd=project.path, status=None).stdout for each in commands]
    for text in (json.dumps(queue), *shown):
        assert MASK in text
        assert not [secret for secret in (OLD, NEW, "sesame") if secret in text]
