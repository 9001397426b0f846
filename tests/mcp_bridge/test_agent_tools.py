import re

from support.project import Project


def remembered(agent, title, **more):
    return agent("remember", title=title, **more).split()[1]


def test_the_tools_are_described_and_none_reaches_approvals_or_rules(agent):
    tools = agent.tools()
    reading = {name for name, tool in tools.items() if tool.annotations.read_only_hint}
    assert reading == {
        *("search_memory", "get_memory", "memory_for_file", "review_memory"),
        *("search_history", "get_message", "list_conversations", "review_inbox", "list_tasks"),
    }
    assert tools.keys() - reading == {
        *("remember", "supersede_memory", "reaffirm_memory", "update_memory"),
        *("create_task", "add_task_step", "finish_task_step"),
    }
    for tool in tools.values():
        assert tool.title and tool.description and tool.annotations.open_world_hint is False
    assert tools["search_memory"].input_schema["required"] == ["query"]
    assert "Unknown tool" in agent("approvals.answer", fails=True, id=1, effect="allow")


def test_a_fact_is_remembered_goes_stale_and_is_replaced(agent, project):
    claim = "The delay doubles on each attempt."
    old = remembered(agent, "Retries back off", claims=[claim], sources=["src/retry.py:3-5"])
    answer = agent("search_memory", query="what is the delay?")
    assert re.fullmatch(
        rf"## Retries back off\nid: {old} \(fact, confidence 80, [\d-]+\)\n"
        rf"- {claim}\nsource: src/retry.py:3-5 unchanged",
        answer,
    )
    assert agent("memory_for_file", path="src/retry.py", line=4) == answer
    assert agent("memory_for_file", path="src/retry.py", line=9).startswith("No record cites")

    code = project.path / "src/retry.py"
    code.write_text(code.read_text().replace("= 4", "= 44"))
    assert "## [STALE] Retries back off" in agent("search_memory", query="delay")
    assert "-step_4 = 4\n+step_4 = 44" in agent("get_memory", id=old)
    assert f"Reaffirmed {old}" in agent("reaffirm_memory", id=old)
    assert "STALE" not in agent("search_memory", query="delay")

    successor = {"title": "Waits are fixed", "commands": ["make bench"], "same_sources": True}
    new = agent("supersede_memory", id=old, **successor)
    assert "source: src/retry.py:3-5 unchanged" in new
    answer = agent("search_memory", query="delay doubles")
    assert answer.index("## Waits are fixed") < answer.index("## [SUPERSEDED] Retries back off")
    assert f"history: {new.split()[3]} supersedes {old}" in answer and "conflict" not in answer
    assert "source: make bench unverifiable" in answer
    assert "Similar" in agent("remember", title="Waits are fixed")


def test_answers_keep_to_their_budget_and_say_what_was_cut(agent, daemon, project):
    for number in range(8):
        claims = [f"Pool {number} claim {n} {'größe ' * 12}ends." for n in range(9)]
        daemon.client().memory.create(root=project.root, title=f"Pool {number}", claims=claims)
    project.record("broken.md", "---\nid: [\n---\n# Broken\n")
    shown = []
    for budget in (100, 200, 600, 5000):
        answer = agent("search_memory", query="pool", limit=8, max_tokens=budget)
        assert len(answer.encode()) <= budget * 4
        assert all(line.endswith("ends.") for line in answer.split("\n") if line.startswith("- "))
        shown.append(answer.count("## Pool"))
        assert (f"{8 - shown[-1]} more left out" in answer) == (shown[-1] < 8)
        assert "more claims" in answer and "Not fully indexed: records/broken.md" in answer
    assert shown[0] == 1 < shown[2] < shown[3] == 8
    record = agent("get_memory", id=re.search(r"id: (\S+)", answer)[1], max_tokens=100)
    assert len(record.encode()) <= 400 and record.endswith("[Cut here to fit max_tokens.]")


def test_mistakes_are_tool_errors_that_name_the_cause(agent, project):
    assert "no source; it takes title" in agent("remember", fails=True, title="T", source="a.py")
    assert "no file gone.py" in agent("remember", fails=True, title="T", sources=["gone.py"])
    assert "query" in agent("search_memory", fails=True)
    assert "nothing" in agent("get_memory", fails=True, id="nothing")
    assert "not inside a checkout" in agent("search_memory", fails=True, query="x", root="..")
    assert not list(project.records.glob("*"))
    assert "cairn init" in agent("search_memory", query='["json", "stays text"]')


def test_tools_work_where_the_bridge_started_unless_given_a_root(start_agent, project, tmp_path):
    project.write("src/pool.py", "size = 4\n")
    other = Project.create(tmp_path / "other")
    other.record("deploys.md", "# Deploys\n\nReleases ship on Tuesdays.\n")
    agent = start_agent(project.path / "src", mode="legacy")
    assert "source: src/pool.py:1" in agent("remember", title="Four", sources=["pool.py:1"])
    assert "## Four" in agent("memory_for_file", path="src/pool.py")
    assert agent("search_memory", query="releases").startswith("No record matches.")
    assert "> Releases ship on Tuesdays." in agent("search_memory", query="ship", root=other.root)


def test_history_and_tasks_belong_to_the_project(agent, client, project):
    for title, root in (("Here", project.root), ("Elsewhere", None)):
        conversation = client.conversations.create(title=title, root=root)["id"]
        client.messages.append(conversation_id=conversation, role="user", content="A flaky\nparser")
    found = agent("search_history", query="flaky")
    assert '"Here"' in found and "Elsewhere" not in found
    assert "Elsewhere" in agent("search_history", query="flaky", all_projects=True)
    assert agent("get_message", id=int(found.split()[1])).endswith("A flaky\nparser")
    assert "A flaky\nparser" in agent("get_message", id=int(found.split()[1]), around=2)
    recent = agent("list_conversations")
    assert "A flaky parser" in recent and "Elsewhere" not in recent

    client.tasks.create(title="Global")
    task = int(agent("create_task", title="Mend it", steps=["Find", "Fix"]).split()[1])
    agent("finish_task_step", id=task, step=2, fails=True)
    agent("finish_task_step", id=task, step=1, result="A race")
    assert agent("list_tasks") == (
        f"task {task} (running): Mend it\n1. [completed] Find -> A race\n2. [pending] Fix"
    )
    agent("finish_task_step", id=task, step=2, status="failed")
    agent("finish_task_step", id=task, step=2, status="retry")
    assert agent("add_task_step", id=task, title="Ship").endswith(
        "[pending] Fix\n3. [pending] Ship"
    )


def test_calls_run_side_by_side_and_across_a_restart(agent, cli):
    calls = [agent.begin("remember", title=f"Fact number {number}") for number in range(6)]
    assert not any(call.result().is_error for call in calls)
    cli("stop")
    assert agent("search_memory", query="number", limit=10).count("## Fact number") == 6


def test_an_agent_reads_the_inbox_when_asked_and_its_answers_are_counted(agent, client, project):
    conversation = client.conversations.create(title="Old", root=project.root)["id"]
    client.messages.append(
        conversation_id=conversation, role="user", content="Never use mocks here"
    )
    answer = agent("review_inbox")
    assert "user: Never use mocks here" in answer
    agent("remember", title="Do not use mocks here", always=True)
    assert [item["kind"] for item in client.inbox.list(root=project.root)["items"]] == ["proposed"]
    given = {each["how"]: each for each in client.stats.get(root=project.root)["given"]}
    assert given["review_inbox"]["tokens"] == -(-len(answer.encode()) // 4)
    assert given["remember"]["records"] == 1
