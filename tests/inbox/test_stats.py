import json

CODE = "def delay(attempt):\n    return 2**attempt\n\n\ndef jitter(x):\n    return x / 10\n"


def test_it_counts_what_was_given_settled_kept_and_denied(talk, run, cairn, project):
    def stats(*words):
        return json.loads(run("stats", "--json", *words).stdout)

    def edit(old, new):
        file.write_text(file.read_text().replace(old, new))

    file = project.write("retry.py", CODE)
    project.commit()
    place = {"root": project.root}
    claims = {"delay": ["It doubles.", "It starts at 1."], "jitter": ["It is a tenth."]}
    delay, jitter = (
        cairn.memory.create(**place, title=name, claims=own, sources=[f"retry.py::{name}"])["id"]
        for name, own in claims.items()
    )
    cairn.memory.create(**place, title="Sort the imports", always=True, audience="personal")
    run("permissions", "add", "deny", "execute_command", "--command", "make clean")
    own = talk()
    notice = own.tool("Edit", lambda: edit("2**", "3**"), file_path=str(file))
    own.send("before_tool", tool="Bash", input={"command": "make clean"})
    own.tool("Bash", lambda: run("reaffirm", delay), command=f"cairn reaffirm {delay}")

    edit("/ 10", "/ 20")
    assert stats()["still_stale"] == {"records": 1, "claims": 1}
    edit("/ 20", "/ 10")
    assert stats()["still_stale"] == {"records": 0, "claims": 0}
    edit("/ 10", "/ 30")
    run("supersede", jitter, "It is a thirtieth")

    found = stats()
    assert found["went_stale"] == {"records": 3, "claims": 4}
    assert sorted((s["how"], s["by"], s["claims"]) for s in found["settled"]) == [
        ("outside", None, 1),
        ("reaffirmed", "claude", 2),
        ("retired", "user", 1),
    ]
    assert (found["instructions_kept"], found["calls_denied"]) == ({"user": 1}, 1)
    assert {"brief", "stale"} <= {each["how"] for each in found["given"]}
    assert 0 <= found["tokens"] - len((own.brief + notice).encode()) / 4 + 1 < 4
    assert "2 claims in 1 record reaffirmed by claude" in run("stats", "--since", "2d").stdout
    later = stats("--since", "2999-01-01")
    assert (later["given"], later["settled"], later["calls_denied"]) == ([], [], 0)


def test_counts_outlast_a_stop(daemon, project):
    project.record("start.md", "# Start\n")
    daemon.cli("sync", cwd=project.path)
    daemon.client().hooks.handle(agent="codex", conversation="c", cwd=project.root, moment="start")
    daemon.stop()
    [given] = json.loads(daemon.cli("stats", "--json", cwd=project.path).stdout)["given"]
    assert (given["how"], given["agent"], given["times"]) == ("brief", "codex", 1)
