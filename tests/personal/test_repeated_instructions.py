"""An instruction that is given again stays one record."""

from pathlib import Path

import pytest

from cairn_client.errors import NotFound

RULE = "Use uv, not pip"


@pytest.fixture
def stored(cairn, project):
    def listed():
        items = cairn.memory.instructions(root=project.root)["items"]
        return [(each["audience"], each["waiting"], each["kept_by"]) for each in items]

    return listed


@pytest.mark.parametrize("audience", ["team", "global", "personal"])
def test_the_answer_names_the_record_that_has_it(audience, run, remember, talk, stored):
    first = remember(RULE, always=True, audience=audience)
    assert not first["repeated"]
    answer = run("remember", "use uv,  not pip.", "--always", f"--{audience}").stdout
    assert answer.startswith(f"Already remembered {first['id']}\n")
    agent = talk()
    for prompt in ("Tidy up", RULE if audience == "personal" else "Go on"):
        agent.hook("prompt", prompt=prompt)
        again = agent.keep(RULE)
        assert (again["id"], again["repeated"]) == (first["id"], True)
    assert agent.hook("stop")["notice"] is None
    assert stored() == [(audience, False, None)]


@pytest.mark.parametrize("audience", ["personal", "global", "team"])
def test_a_proposal_holds_once_it_is_typed_and_is_confirmed_by_a_person(
    audience, remember, talk, stored
):
    agent, second = talk(), talk(agent="codex")
    agent.hook("prompt", prompt="Tidy up")
    ids = {agent.keep(RULE)["id"], agent.keep(RULE)["id"]}
    assert stored() == [("personal", True, "claude")]
    for each in (second, agent):
        each.hook("prompt", prompt=RULE)
        ids.add(each.keep(RULE)["id"])
    assert stored() == [("personal", False, "codex")]
    assert "the agent kept" in second.hook("stop")["notice"]
    ids.add(remember("use uv,  not pip.", always=True, audience=audience)["id"])
    assert stored() == [(audience, False, None)] and len(ids) == 1


@pytest.mark.parametrize("by_agent", [False, True])
def test_a_personal_one_is_written_so_that_it_wins(by_agent, remember, talk):
    remember("Use yarn", always=True)
    remember("Never use yarn", always=True, audience="global")
    if by_agent:
        (agent := talk()).hook("prompt", prompt="Use yarn")
        agent.keep("Use yarn")
    else:
        remember("Use yarn", always=True, audience="personal")
    brief = talk().start()
    assert brief.index("Never use yarn") < brief.index("Use yarn")


@pytest.mark.parametrize("edit", [("tags: []", "tags: [gdpr]"), ("## Claims", "Why\n\n## Claims")])
def test_what_was_added_to_an_agents_record_is_kept(edit, remember, talk, stored):
    (agent := talk()).hook("prompt", prompt=RULE)
    file = Path(agent.keep(RULE)["file"])
    file.write_text(edited := file.read_text().replace(*edit))
    remember(RULE, always=True)
    assert file.read_text() == edited and len(stored()) == 2
    assert talk().start().count(RULE) == 1


def test_a_proposed_replacement_is_one_of_its_own(cairn, remember, talk, project, stored):
    old = remember("Use pip", always=True, audience="personal")["id"]
    talk().hook("prompt", prompt="Tidy up")
    proposal = {"root": project.root, "by_agent": True, "id": old, "title": RULE}
    assert cairn.memory.supersede(**proposal)["id"] == cairn.memory.supersede(**proposal)["id"]
    assert not remember(RULE, always=True, audience="personal")["repeated"]
    assert len(stored()) == 3


def test_a_wider_audience_gets_its_own_record_and_agents_get_it_once(remember, talk, stored):
    for audience in ("personal", "global", "team"):
        assert not remember(RULE, always=True, audience=audience)["repeated"]
    assert len(stored()) == 3
    assert talk().start().count(RULE) == 1


def test_one_that_differs_or_no_longer_holds_is_written(run, remember):
    run("update", remember(RULE, always=True)["id"], "--status", "superseded")
    for more in ({}, {"paths": ["*.py"]}, {"claims": ["Also in CI"]}, {"id": "mine"}):
        assert not remember(RULE, always=True, **more)["repeated"]
    assert not remember("Use UV, not pip", always=True)["repeated"]


def test_a_teams_that_has_no_room_does_not_stand_in_for_a_proposal(remember, talk):
    remember("Be brief " * 220, always=True, audience="personal", id="long")
    assert remember(RULE, always=True)["unfit"]
    remember("Be brief " * 220, always=True, id="longer")
    (agent := talk()).hook("prompt", prompt="Tidy up")
    assert not agent.keep(RULE)["repeated"]


def test_a_retry_gets_the_same_answer_and_brings_nothing_back(cairn, run, project, stored):
    def create(key):
        params = {"root": project.root, "title": RULE, "always": True}
        return cairn.call("memory.create", params | {"idempotency_key": f"{project.root}{key}"})

    assert [create(key)["repeated"] for key in "abab"] == [False, True, False, True]
    run("forget", create("a")["id"], "--yes")
    with pytest.raises(NotFound, match="already applied"):
        create("b")
    assert stored() == []
