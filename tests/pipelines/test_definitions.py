"""Validating, importing and exporting pipelines and the roster."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cairn_client.errors import Conflict, Refused
from cairnd.pipelines.catalog import AGENTS, PIPELINES
from cairnd.pipelines.plans import plan_from
from cairnd.pipelines.rules.definitions import AgentDef
from cairnd.pipelines.rules.validation import check_agent, check_pipeline, has_errors
from support.pipelines import agent_phase, code_phase, engineer_phase, pipeline
from support.records import TOKEN

ROSTER = {name: AgentDef.model_validate(agent) for name, agent in AGENTS.builtin.items()}
BUILD = agent_phase("build")
POET = {"name": "poet", "userPrompt": "Écris: {{request}}", "writes": None, "emblem": "quill"}


def places(issues, level="error"):
    return [issue.where for issue in issues if issue.level == level]


def test_the_built_in_definitions_have_no_issues():
    assert [check_agent(agent) for agent in AGENTS.builtin.values()] == [[]] * 5
    assert [check_pipeline(each, ROSTER) for each in PIPELINES.builtin.values()] == [[]] * 2


@pytest.mark.parametrize(
    ("definition", "where"),
    [
        (pipeline(BUILD, id="Not Kebab"), "id"),
        (pipeline(), "phases"),
        (pipeline("build"), "phases[0]"),
        (pipeline(BUILD, BUILD), "phases[1].name"),
        (pipeline(agent_phase("../up")), "phases[0].name"),
        (pipeline({"name": "a", "kind": "robot"}), "phases[0].kind"),
        (pipeline(agent_phase("a", "nobody")), "phases[0].agent"),
        (pipeline(BUILD | {"gates": ["vibes"]}), "phases[0].gates[0]"),
        (pipeline(BUILD | {"gates": ["command_passes"]}), "phases[0].gates[0]"),
        (pipeline(BUILD | {"retries": 6}), "phases[0].retries"),
        (
            pipeline(BUILD | {"prompt": {"inputs": ["envelope:b"]}}, code_phase("b")),
            "phases[0].prompt.inputs[0]",
        ),
        (pipeline(code_phase("a", {})), "phases[0].command"),
        (pipeline(code_phase("a", {"argv": "make test"})), "phases[0].command.argv"),
        (
            pipeline(code_phase("a", {"builtin": "git_commit", "messageFrom": "b"})),
            "phases[0].command.messageFrom",
        ),
        (pipeline(code_phase("a", feedbackTo="build"), BUILD), "phases[0].feedbackTo"),
        (pipeline(code_phase("a"), code_phase("b", feedbackTo="a")), "phases[1].feedbackTo"),
        (pipeline(engineer_phase("a", " ")), "phases[0].question"),
        (pipeline(BUILD, acceptance={"kind": "envelope_status", "phase": "b"}), "acceptance.phase"),
        (pipeline(BUILD, acceptance={"kind": "phase_flag", "phase": "build"}), "acceptance.flag"),
    ],
)
def test_a_pipelines_error_is_located(definition, where):
    assert places(check_pipeline(definition, ROSTER)) == [where]


@pytest.mark.parametrize(
    ("fields", "where"),
    [
        ({"name": "two words"}, "name"),
        ({"userPrompt": ""}, "userPrompt"),
        ({"reasoningEffort": "max"}, "reasoningEffort"),
        ({"writes": [".git/hooks"]}, "writes[0]"),
        ({"writes": ["src", "../other"]}, "writes[1]"),
        ({"customFields": [{"name": "status", "type": "string"}]}, "customFields[0].name"),
        ({"customFields": [{"name": "a", "type": "date"}]}, "customFields[0].type"),
    ],
)
def test_an_agents_error_is_located(fields, where):
    assert places(check_agent(POET | fields)) == [where]


def test_a_misspelt_or_misplaced_field_is_a_warning():
    issues = check_pipeline(pipeline(code_phase("a", retries=1, timeoutMS=5)), ROSTER)
    assert places(issues, "warning") == ["phases[0].timeoutMS", "phases[0].retries"]
    assert "did you mean 'timeoutMs'" in issues[0].message


KEYS = st.sampled_from(
    ["name", "kind", "agent", "gates", "gate", "command", "argv", "prompt", "inputs", "timeout_ms"]
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "code", "agent", "builder"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(KEYS, ANY_JSON, max_size=2))
def test_whatever_passes_validation_can_be_run(fields):
    definition = pipeline(BUILD | fields)
    if not has_errors(check_pipeline(definition, ROSTER)):
        plan = plan_from({"pipeline": definition, "agents": AGENTS.builtin})
        assert plan.pipeline.phases[0].kind == definition["phases"][0]["kind"]


def test_saving_reports_every_issue_and_stores_nothing_on_an_error(client):
    broken = pipeline(agent_phase("a", "nobody", gates=["vibes"], retries="2"), code_phase("a", {}))
    saved = client.pipelines.save(pipeline=broken)
    assert (saved["ok"], saved["value"], len(saved["issues"])) == (False, None, 5)
    leaky = client.pipelines.save(pipeline=pipeline(code_phase("a", [TOKEN])))
    assert "credential" in leaky["issues"][0]["message"]
    assert [each["id"] for each in client.pipelines.list()["items"]] == sorted(PIPELINES.builtin)

    params = {"pipeline": pipeline(BUILD), "idempotency_key": "once"}
    saved = client.pipelines.save(**params)
    assert saved == {"ok": True, "issues": [], "value": pipeline(BUILD)}
    assert client.pipelines.save(**params) == saved


def test_a_built_in_can_be_replaced_and_comes_back(client):
    client.agents.save(agent=POET | {"name": "scout"})
    assert client.agents.get(name="scout")["value"]["emblem"] == "quill"
    client.agents.delete(name="scout")
    assert client.agents.get(name="scout")["value"] == AGENTS.builtin["scout"]
    with pytest.raises(Refused, match="built in"):
        client.agents.delete(name="scout")


def test_an_agent_in_use_cannot_be_deleted(client):
    client.agents.save(agent=POET)
    client.pipelines.save(pipeline=pipeline(agent_phase("write", "poet")))
    with pytest.raises(Conflict, match="used by trial"):
        client.agents.delete(name="poet")
    client.pipelines.delete(id="trial")
    assert client.agents.delete(name="poet")["deleted"]


def test_an_export_equals_its_import_however_the_file_was_saved(cli, tmp_path):
    file = tmp_path / "roster.json"
    for encoding in ("utf-8-sig", "utf-16"):
        roster = [POET | {"purpose": encoding}]
        file.write_text(json.dumps(roster, indent=1, ensure_ascii=False), encoding, newline="\r\n")
        cli("agents", "import", file)
        assert json.loads(cli("agents", "export", "poet").stdout) == roster
    file.write_text(json.dumps([POET], ensure_ascii=False), "cp1252")
    assert "line 1: not UTF-8" in cli("agents", "import", file, status=1).stderr

    good, bad = pipeline(agent_phase("write", "poet")), pipeline(BUILD, BUILD, id="twice")
    refused = cli("pipelines", "import", "-", input=json.dumps([good, bad]), status=1)
    assert "error: [1].phases[1].name: duplicate" in refused.stderr
    assert "line 1 column 2" in cli("pipelines", "import", "-", input="[,]", status=1).stderr
    assert "trial" not in cli("pipelines").stdout
    cli("pipelines", "import", "-", input=json.dumps(good))
    assert json.loads(cli("pipelines", "show", "trial").stdout) == good


def test_lists_mark_what_is_built_in(bench):
    bench.save_agent("own", purpose="Mine.")
    rows = {line.split()[0]: line for line in bench.cli("agents").stdout.splitlines()}
    assert "(built in) Answers" in rows["scout"]
    assert rows["own"].endswith("  Mine.")
