"""The `memory` input, and the way back from a record to the runs that were given it."""

import json

from support.pipelines import agent_phase, pipeline, turn
from support.project import Project

RECORD = """---
id: decision-backoff
kind: decision
status: active
created: 2026-03-01
updated: 2026-03-01
confidence: 90
sources:
  - id: source-1
    type: repository
    reference: app.txt:1
    retrieved: 2026-03-01
    freshness: current
    revision: {revision}
    execution: {{command: N/A, cwd: N/A, inputs: N/A, exit_status: N/A, result: read it}}
---

# Retries back off

## Claims

- **Fact**: The delay doubles. (primary source: `source-1`; retrieval: `none`; confidence: 95)
"""
RECALLING = pipeline(agent_phase("plan", "planner", prompt={"inputs": ["request", "memory"]}))


def test_a_run_is_listed_on_the_records_it_was_given(bench):
    project, client = bench.project, bench.client
    project.record("backoff.md", RECORD.format(revision=bench.base))
    project.record("logo.md", "# Logo\n\nIt is blue.\n")
    project.write("app.txt", "rewritten\n")
    client.memory.create(root=project.root, title="My blue retries delay", audience="personal")
    client.memory.create(root=project.root, title="A blue delay", audience="global", always=True)
    agent = bench.agent(turn(), turn())
    detail = bench.run(RECALLING, agent, 'Make retries say "hold on" during the delay')
    bench.run(pipeline(agent_phase("plan", "planner")), agent, "retries, without memory")

    given, not_given = (call["prompt"] for call in agent.calls)
    assert "- The delay doubles. [touched]\nsource: app.txt:1 changed" in given
    assert "blue" not in given
    assert "doubles" not in not_given
    record = client.memory.search(root=project.root, query="doubles")["candidate_records"][0]
    version = {"record_id": "decision-backoff", "content_hash": record["content_hash"]}
    assert detail["records"] == [version]

    def runs_given(record_id, root=project.root):
        runs = client.runs.for_record(root=root, record_id=record_id)["items"]
        return [(run["id"], run["status"], run["content_hash"]) for run in runs]

    assert runs_given("decision-backoff") == [(1, "accepted", record["content_hash"])]
    assert "Make retries say" in bench.cli("show", "decision-backoff").stdout
    assert runs_given("logo") == []
    assert runs_given("decision-backoff", Project.create(bench.folder / "other").root) == []


def test_an_agent_hears_every_warning_that_a_search_gives(bench):
    project = bench.project
    project.write("src/old.py", "pass\n")
    project.record("note.md", "# Delay\n\nThe delay is set in `src/old.py`.\n")
    project.commit()
    project.git("rm", "src/old.py")
    project.commit()
    unlabelled = RECORD.format(revision=bench.base).replace("**Fact**: ", "")
    project.record("backoff.md", unlabelled.replace("status: active", "status: disputed"))
    bench.run(RECALLING, agent := bench.agent(turn()), "delay")
    prompt = agent.calls[0]["prompt"]
    assert "### [DISPUTED] Retries back off\n" in prompt
    assert "\n- The delay doubles.\n" in prompt
    assert "out of date: line 3: src/old.py deleted in " in prompt


def test_a_prompt_words_a_record_as_a_search_does(bench):
    project = bench.project
    project.write("src/a.py", "def delay():\n    return 2\n")
    project.commit()
    bench.client.memory.create(root=project.root, title="Delay", sources=["src/a.py::delay"])
    project.git("mv", "src/a.py", "src/b.py")
    project.commit()
    project.record("adr/0001-poll.md", "# Poll\n\n- Status: rejected\n\nPoll after a delay [1].\n")
    project.record("b.md", RECORD.format(revision=bench.base).replace("The delay", "A\x1b delay"))
    bench.run(RECALLING, agent := bench.agent(turn()), "delay")
    prompt, printed = agent.calls[0]["prompt"], bench.cli("search", "delay").stdout
    for words in ["[REJECTED]", "moved to src/b.py::delay", "Poll after a delay [1]."]:
        assert words in prompt and words in printed
    assert "[SUPERSEDED]" not in prompt and "[delay]" not in prompt and "\x1b" not in prompt


def test_the_budget_is_for_the_text_and_only_what_fits_counts_as_given(bench):
    def given(words):
        for number in range(8):
            claim = f"The delay {'is long ' * words}"
            text = RECORD.format(revision=bench.base).replace("The delay doubles", claim)
            bench.project.record(f"{number}.md", text.replace("decision-backoff", f"r{number}"))
        detail = bench.run(RECALLING, agent := bench.agent(turn()), "delay")
        memory = agent.calls[0]["prompt"].split("## Project memory")[1].split("## Limits")[0]
        assert len(memory.strip().encode()) <= 16_000
        assert all(f"id: {each['record_id']} " in memory for each in detail["records"])
        return len(detail["records"]), "left out" in memory

    assert given(words=100) == (8, False)
    assert given(words=400) == (4, True)


def test_a_project_without_records_runs_all_the_same(bench):
    agent = bench.agent(turn())
    assert bench.run(RECALLING, agent, "")["records"] == []
    assert "No record was found" in agent.calls[0]["prompt"]
    assert "could not be searched" not in agent.calls[0]["prompt"]


def test_a_run_lists_its_records_best_first(bench):
    bench.project.record("best.md", "# Retry delay\n\nThe retry delay doubles.\n")
    bench.project.record("other.md", "# Logo\n\nIt is drawn after a delay.\n")
    detail = bench.run(RECALLING, bench.agent(turn()), "retry delay")
    assert [each["record_id"] for each in detail["records"]] == ["best", "other"]


def test_a_record_accounts_for_all_the_runs_that_were_given_it(bench):
    client, root = bench.client, bench.project.root
    bench.project.record("logo.md", "# Logo\n\nIt is blue.\n")
    report = {"kind": "recall", "packet": client.memory.search(root=root, query="logo")}
    for run in range(1, 104):
        client.runs.start(root=root, pipeline=RECALLING)
        first = client.runs.begin(id=run, request="", directory=root, handoff_dir=root)
        client.runs.advance(id=run, step_number=1, context=first["context"], report=report)
    assert len(json.loads(bench.cli("show", "logo", "--json").stdout)["runs"]) == 103
    shown = bench.cli("show", "logo").stdout
    assert "103 trial running" in shown
    assert shown.endswith("and 83 earlier runs; see --json\n")
