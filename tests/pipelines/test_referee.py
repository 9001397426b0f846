"""The referee as a state machine: reports in, steps and endings out."""

import pytest

from cairnd.pipelines.rules import entries, referee, steps
from cairnd.pipelines.rules.definitions import Plan
from cairnd.pipelines.rules.steps import Context
from support.pipelines import agent_phase, code_phase, engineer_phase, envelope, pipeline

GOOD = steps.TurnReport(reply=envelope(summary="built {{request}}"))
GAVE_UP = steps.TurnReport(reply=envelope(status="fail"))
BABBLE = steps.TurnReport(reply="babble")
STRAY = [steps.PathChange(path="stray", before=None, after="x")]
TRESPASS = GOOD.model_copy(update={"changes": STRAY})
PASS, FAIL = (steps.CommandReport(exit=steps.CommandExit(code=code)) for code in (0, 1))
BUILD = agent_phase("build")


def check(name="test", **fields):
    return code_phase(name, ["check"], **fields)


def play(phases, reports, prompt="{{request}}"):
    agents = {"builder": {"name": "builder", "userPrompt": prompt, "writes": ["src/"]}}
    plan = Plan.model_validate({"pipeline": pipeline(*phases), "agents": agents})
    context = Context(run_id="7", request="R", directory="/w", handoff_dir="/h", isolated=True)
    rulings = [referee.begin(plan, context)]
    for report in reports:
        arguments = (plan, rulings[-1].position, rulings[-1].context, report)
        rulings.append(referee.advance(*arguments))
        assert referee.advance(*arguments) == rulings[-1]
    return rulings


@pytest.mark.parametrize(
    ("phases", "reports", "endings"),
    [
        ([BUILD, check()], [GOOD, PASS], "build:success test:success"),
        ([code_phase("noop")], [], "noop:success"),
        ([BUILD, check()], [GAVE_UP], "build:fail"),
        ([BUILD], [BABBLE, BABBLE, GOOD], "build:success"),
        ([BUILD], [BABBLE] * 3, "build:fail"),
        ([BUILD | {"retries": 1}], [BABBLE] * 5 + [GOOD], "build:fail build:success"),
        ([BUILD | {"retries": 2}], [GAVE_UP] * 3, "build:fail build:fail build:fail"),
        ([BUILD], [TRESPASS, steps.RevertReport(changes=[])], "build:fail"),
        ([check(optional=True), check("next")], [FAIL, PASS], "test:skipped next:success"),
        ([code_phase("test", {"ref": "unnamed"})], [], "test:fail"),
        (
            [BUILD, check(feedbackTo="build", feedbackRetries=0)],
            [GOOD, FAIL],
            "build:success test:fail",
        ),
        (
            [BUILD, check(feedbackTo="build", optional=True)],
            [GOOD, FAIL, GOOD, FAIL],
            "build:success test:fail build:success test:skipped",
        ),
        (
            [BUILD, check("lint"), check(feedbackTo="build")],
            [GOOD, PASS, FAIL, GOOD, PASS, PASS],
            "build:success lint:success test:fail build:success lint:success test:success",
        ),
        ([engineer_phase("ask"), BUILD], [steps.AskReport()], "ask:fail"),
    ],
)
def test_reports_lead_to_endings(phases, reports, endings):
    rulings = play(phases, reports)
    written = [entry for ruling in rulings for entry in ruling.entries]
    ended = [each for each in written if isinstance(each, entries.AttemptEnded)]
    assert " ".join(f"{each.phase}:{each.status}" for each in ended) == endings
    assert (rulings[-1].step, rulings[-1].fault) == (None, None)


def test_feedback_takes_back_the_success_of_the_phases_in_between():
    last = play([BUILD, check("lint"), check(feedbackTo="build")], [GOOD, PASS, FAIL])[-1]
    assert entries.Requeued("lint") in last.entries
    assert (last.step.phase, last.step.attempt) == ("build", 2)


def test_after_feedback_an_agent_in_between_gets_its_new_inputs():
    review = agent_phase("review", prompt={"inputs": ["envelope:build.summary"]})
    first = GOOD.model_copy(update={"session_id": "s"})
    mended = steps.TurnReport(reply=envelope(summary="mended"))
    rulings = play([BUILD, review, check(feedbackTo="build")], [first, first, FAIL, mended])
    assert (rulings[-2].step.resume, rulings[-1].step.resume) == ("s", None)
    assert "mended" in rulings[-1].step.prompt


def test_a_write_that_cannot_be_reverted_is_a_fault_of_the_machinery():
    rulings = play([BUILD | {"retries": 5}], [TRESPASS, steps.RevertReport(changes=STRAY)])
    assert (rulings[-1].step, rulings[-1].fault) == (None, "could not revert stray")


def test_a_report_out_of_turn_is_refused():
    with pytest.raises(referee.OutOfTurn):
        play([BUILD], [PASS])


def test_variables_are_filled_once_and_unmentioned_inputs_are_appended():
    inputs = ["request", "envelope:build.summary", "envelope:build.status"]
    template = "{{run_id}} {{worktree}} {{handoff_files}} {{envelope:build.summary}} {{other}}"
    phases = [BUILD, agent_phase("again", prompt={"inputs": inputs})]
    prompt = play(phases, [GOOD], template)[-1].step.prompt
    assert prompt.startswith(
        "7 /w /h/build.json built {{request}} {{other}}\n\n"
        "## Request\n\nR\n\n## From build.status\n\nsuccess\n\n## Limits"
    )


def test_a_prompt_that_lists_no_inputs_gets_the_request():
    [labelled] = play([BUILD | {"prompt": {"template": "user"}}], [], "Work.")
    assert "## Request\n\nR" in labelled.step.prompt
    [emptied] = play([BUILD | {"prompt": {"inputs": []}}], [], "Work.")
    assert "## Request" not in emptied.step.prompt


@pytest.mark.parametrize("piece", ['{"failed":"test_a"},', "测试失败，", "テストに失敗。"])
def test_long_text_without_spaces_is_cut_and_not_lost(piece):
    failed = steps.CommandReport(exit=steps.CommandExit(code=1, output=piece * 2000))
    gave_up = steps.TurnReport(reply=envelope(status="fail", summary=piece * 2000))
    *_, fed_back, ended = play([BUILD, check(feedbackTo="build")], [GOOD, failed, gave_up])
    assert piece * 100 in fed_back.step.prompt
    assert piece * 100 in ended.entries[-1].error
