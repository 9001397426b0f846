"""An agent settles the records that its edits have made stale."""


def remembered(agent, title, **more):
    return agent("remember", title=title, **more).split()[1]


def test_the_tool_list_stays_small(agent):
    tools = agent.tools().values()
    sizes = [len(tool.model_dump_json(by_alias=True, exclude_none=True)) for tool in tools]
    assert sum(sizes) < 13_000


def test_stale_records_are_listed_and_reaffirmed_together(agent, project):
    one = remembered(agent, "The start is set up", sources="src/retry.py:1-2")
    two = remembered(agent, "step_4 is 4", sources="src/retry.py:3-5")
    gone = remembered(agent, "The end", sources="src/retry.py:20")
    assert agent("review_memory") == "No record is stale."
    code = project.path / "src/retry.py"
    code.write_text(code.read_text().replace("= 4", "= 44").replace("= 2\n", "= 22\n"))
    code.write_text(code.read_text().replace("step_20 = 20\n", ""))
    project.commit("Raise the steps")
    queue = agent("review_memory", path="src")
    assert queue.startswith("## [STALE] step_4 is 4") and "-step_4 = 4\n+step_4 = 44" in queue
    assert "Test: Raise the steps" in queue
    assert "2 more beyond the limit" in agent("review_memory", limit=1)

    assert "claim 1 [contradicted: 4 is now 44]: step_4 is 4" in queue
    assert 'correct=["1=NEW TEXT"]' in agent("reaffirm_memory", fails=True, id=two)
    agent("reaffirm_memory", id=two, correct={"1": "step_4 is 44"})
    answer = agent("reaffirm_memory", fails=True, ids=[one, gone, two])
    assert f"Reaffirmed {one}" in answer and f"Reaffirmed {two}" in answer
    assert f"Not reaffirmed: {gone}" in answer and 'at=["source-1=PATH:LINES"]' in answer
    for line, at in enumerate(
        ["src/retry.py:1", ["source-1=src/retry.py:2"], {"source-1": "src/retry.py:3"}], 1
    ):
        assert f"src/retry.py:{line} unchanged" in agent("reaffirm_memory", id=gone, at=at)
    assert agent("review_memory") == "No record is stale."
    assert agent("reaffirm_memory", id=[one, two]).count("Reaffirmed") == 2
    assert "give `id`" in agent("reaffirm_memory", fails=True)


def test_a_record_is_corrected_disputed_and_related(agent):
    one, two = remembered(agent, "Pools hold four"), remembered(agent, "Queues are unbounded")
    agent("update_memory", id=one, claims="Pools hold five, at most.", title="Pools hold five")
    agent("update_memory", id=two, status="Disputed", relations=f"contradicts:{one[:12]}")
    assert "[DISPUTED] Queues" in agent("get_memory", id=two)
    answer = agent("search_memory", query="pools")
    assert "- Pools hold five, at most." in answer
    assert f"conflict: {two} contradicts {one}" in answer
    assert "PREDICATE:ID" in agent("update_memory", fails=True, id=one, relations=["likes:a"])
    assert "what to change" in agent("update_memory", fails=True, id=one, tags=[], title="")


def test_arguments_are_read_as_they_were_meant(agent, daemon, project):
    loose = {"kind": "", "tags": "ci, cache", "commands": [], "root": "", "confidence": 0.9}
    name = remembered(agent, "Caches", claims="One, and two.", sources='["src/retry.py"]', **loose)
    record = daemon.client().memory.get(root=project.root, id=name)
    assert (record["kind"], record["tags"], record["confidence"]) == ("fact", ["ci", "cache"], 90)
    assert [claim["text"] for claim in record["claims"]] == ["One, and two."]
    assert name in agent("search_memory", query="caches", kind="", limit=None, max_tokens="500")
    assert name in agent("memory_for_file", path=["src/retry.py"], line=0)
    assert "1. [pending] Find, then fix" in agent("create_task", title="T", steps="Find, then fix")
    assert "kind" in agent("search_memory", fails=True, query="caches", kind="rumour")


def test_quotes_let_a_change_elsewhere_be_settled_at_once(agent, project):
    record = remembered(agent, "It begins low", sources="src/retry.py:1-9", quotes="step_1 = 1")
    assert "N=code" in agent("remember", fails=True, title="T", claims=["a", "b"], quotes=["x"])
    code = project.path / "src/retry.py"
    code.write_text(code.read_text().replace("= 8\n", "= 88\n"))
    assert "## [changed elsewhere] It begins low" in agent("search_memory", query="begins")
    assert f"Reaffirmed {record}" in agent("reaffirm_memory", elsewhere=True)
    assert agent("reaffirm_memory", elsewhere=True) == "No record changed only elsewhere."
