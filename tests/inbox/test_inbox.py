from contextlib import closing
from pathlib import Path

import pytest

from cairn_client.errors import InvalidParams, NotFound
from support.database import query
from support.records import record
from support.terminal import at_a_terminal

RULE = "Write the failing test first"
CODE = "LIMIT = 30\n\n\ndef delay(attempt):\n    return min(2**attempt, LIMIT)\n"


@pytest.fixture
def history(run, transcript):
    files = [
        transcript(RULE, "why is the sky blue?", ("npm install", "we are on pnpm in this repo")),
        transcript("please write a failing test first", "go ahead"),
        transcript(RULE, "go ahead", "Don't write the failing test first"),
    ]
    return files, run("import", *files)


def test_history_is_offered_best_first_with_its_repeats(history, items, project, talk):
    assert f"3 items wait in the inbox of {project.root}" in history[1].stderr
    found = {item["text"]: item for item in items()}
    opposite = found.pop("Don't write the failing test first")
    refusal = found.pop("we are on pnpm in this repo")
    [rule] = found.values()
    assert (rule["reason"], len(rule["repeats"])) == ("said in 3 conversations", 2)
    assert opposite["conversations"] == 1
    assert (refusal["doing"], refusal["date"][:10]) == ("Bash npm install", "2026-03-01")
    assert "refusing" in refusal["reason"] and rule["score"] > refusal["score"]
    assert len(items("--limit", "1")) == 1
    own = talk()
    assert "pnpm" not in own.brief + own.turn("install it with the usual pnpm repo tool")


def test_one_key_settles_an_item_for_good(history, items, run, project, shared_daemon, talk, cairn):
    keys = {"Don't": [("> ", "d")], "we ar": [("> ", "e"), ("words", "Use pnpm\n"), ("> ", "s")]}
    exchanges = [one for item in items() for one in keys.get(item["text"][:5], [("> ", "k")])]
    at_a_terminal(shared_daemon, project, ["inbox"], *exchanges)
    kept = cairn.memory.instructions(root=project.root)["items"]
    assert [(each["audience"], each["text"][-10:]) for each in kept] == [
        ("team", "Use pnpm"),
        ("personal", "test first"),
    ]
    assert "Use pnpm" in talk("codex").brief
    for each in kept:
        cairn.memory.delete(root=project.root, id=each["id"])
    for conversation in cairn.conversations.list(root=project.root)["items"]:
        cairn.conversations.delete(id=conversation["id"])
    run("import", *history[0])
    assert items() == []


def test_what_is_deleted_or_already_an_instruction_is_not_offered(history, items, cairn, project):
    [refusal] = (item for item in items() if "pnpm" in item["text"])
    cairn.messages.delete(id=refusal["message_id"])
    with pytest.raises(NotFound):
        cairn.inbox.decide(root=project.root, id=refusal["id"], action="keep")
    cairn.memory.create(root=project.root, title=RULE, always=True, audience="personal")
    assert [item["text"] for item in items()] == ["Don't write the failing test first"]


def test_a_retried_decision_writes_one_record(history, items, cairn, project):
    decision = {"root": project.root, "id": items()[0]["id"], "idempotency_key": project.root}
    with pytest.raises(InvalidParams, match="keep, share"):
        cairn.call("inbox.decide", decision | {"action": "retire"})
    first, second = (cairn.call("inbox.decide", decision | {"action": "keep"}) for _ in range(2))
    assert first == second and len(cairn.memory.instructions(root=project.root)["items"]) == 1


def test_an_agents_proposals_come_first(history, items, run, cairn, project, talk):
    for title in ("Push to main at once", "Sort the imports"):
        cairn.memory.create(root=project.root, title=title, always=True, by_agent=True)
    bad, good = sorted(items("--limit", "2"), key=lambda item: item["text"])
    assert bad["kind"] == good["kind"] == "proposed"
    run("inbox", "dismiss", bad["id"])
    run("inbox", "keep", good["id"], "--as", "Sort imports by name")
    brief = talk().brief
    assert "Sort imports by name" in brief and "Push to main" not in brief
    assert not Path(bad["file"]).exists() and {item["kind"] for item in items()} == {"said"}


def test_duplicates_are_retired_in_favour_of_the_newer(items, run, cairn, project):
    ends = ("to 30 s", "and up to 30 s", "and up to 60 s")
    titles = [f"The delay of a retry doubles on each failed attempt, {end}" for end in ends]
    ids = [cairn.memory.create(root=project.root, title=title)["id"] for title in titles]
    [item] = items()
    assert item["kind"] == "duplicate" and {item["record_id"], item["duplicate_of"]} == {*ids[:2]}
    run("inbox", "retire", item["id"])
    retired = cairn.memory.get(root=project.root, id=item["record_id"])
    assert retired["superseded_by"] == [item["duplicate_of"]] and items() == []


def test_a_record_that_is_often_reaffirmed_can_be_narrowed(items, run, cairn, project):
    project.write("retry.py", CODE)
    project.commit()
    made = cairn.memory.create(root=project.root, title="Delays double", sources=["retry.py"])
    for limit in range(3):
        assert items() == []
        project.write("retry.py", CODE.replace("30", str(limit)))
        project.commit()
        cairn.memory.reaffirm(root=project.root, id=made["id"])
    [item] = items()
    assert item["sources"] == {"source-1": "retry.py"} and "3 times" in item["reason"]
    run("inbox", "narrow", item["id"], "--at", "source-1=retry.py::delay")
    assert "retry.py::delay" in Path(made["file"]).read_text() and items() == []


def test_unused_records_are_offered_only_after_ninety_days_of_counting(daemon, project):
    def work(cairn):
        place = {"agent": "claude", "conversation": "one", "cwd": project.root}
        cairn.hooks.handle(**place, moment="start")
        cairn.hooks.handle(
            **place, moment="after_tool", tool="Read", input={"file_path": "retry.py"}
        )
        return [item["record_id"] for item in cairn.inbox.list(root=project.root)["items"]]

    project.write("retry.py", CODE)
    project.record("given.md", record("given", ("retry.py", project.commit())))
    project.record("idle.md", record("idle").replace("2026-03", "2020-03"))
    project.record("new.md", record("new").replace("2026-03", "2999-03"))
    with closing(daemon.client()) as cairn:
        cairn.memory.sync(root=project.root)
        assert work(cairn) == []
    daemon.stop()
    long_ago = "strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-91 days')"
    query(daemon.places.database, f"UPDATE tallies SET at = {long_ago} WHERE id = 1")
    daemon.start()
    cairn = daemon.client()
    assert work(cairn) == ["idle"]
    cairn.inbox.decide(root=project.root, id="unused:idle", action="dismiss")
    assert work(cairn) == [] and (project.records / "idle.md").exists()


def test_forget_takes_several_ids_or_none(run, project):
    files = [project.record(f"{name}.md", record(name)) for name in ("a", "b", "c")]
    assert run("forget", "--yes", "a", "nothing", status=1).stderr
    assert all(file.exists() for file in files)
    assert run("forget", "--yes", "a", "b", "a").stdout == "Forgot a\nForgot b\n"
    assert [file.exists() for file in files] == [False, False, True]
