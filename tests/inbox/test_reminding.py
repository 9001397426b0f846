import pytest

from cairnd.hooks.reminder import WHAT_TO_DO

PLAIN = "the button on the second page is blue"


@pytest.mark.parametrize(
    ("prompt", "reason"),
    [
        ("Remember that we deploy on Tuesdays", "remembered"),
        ("From now on, answer in British English", "remembered"),
        ("记住：提交前先运行测试", "remembered"),
        ("No, we removed that command on purpose", "correcting"),
        ("Don't use mocks in these tests", "correcting"),
        (PLAIN, None),
        ("why does the build always fail?", None),
        ("no", None),
        ("", None),
        ("<cairn-memory>Remember to always reaffirm it</cairn-memory>", None),
        ("what is this?\n```\n# Remember: never use it\n```", None),
    ],
)
def test_the_words_of_a_prompt(talk, prompt, reason):
    context = talk().turn(prompt)
    assert (reason in context and WHAT_TO_DO in context) if reason else context == ""


def test_an_interrupt_is_a_prompt_with_no_stop_before_it(talk):
    own = talk()
    own.send("prompt", prompt="tidy the module up")
    own.tool("Bash", command="ls")
    assert "interrupted" in own.turn(PLAIN)
    assert own.turn("and the header is green") == ""


def test_a_refusal_shows_when_the_agent_goes_on(talk):
    own = talk()
    own.send("prompt", prompt="install the packages")
    for command, is_refused in (("ls", False), ("npm install", True)):
        call = {"tool": "Bash", "input": {"command": command}}
        own.send("before_tool", call_id=command, **call)
        own.send("asking", **call)
        if not is_refused:
            assert own.send("after_tool", call_id=command, **call) == ""
    assert own.send("after_tool", subagent="a", tool="Bash", input={}).count(WHAT_TO_DO) == 0
    assert "refused" in own.tool("Bash", command="pnpm install")
    assert own.tool("Bash", command="pnpm test") == ""


def test_a_call_that_ends_while_the_user_is_asked_about_another_is_no_refusal(talk):
    own = talk()
    own.send("prompt", prompt="look around in the repository")
    first, second = ({"tool": "Bash", "input": {"command": name}} for name in ("ls", "make"))
    own.send("before_tool", call_id="1", **first)
    own.send("before_tool", call_id="2", **second)
    own.send("asking", **second)
    assert own.send("after_tool", call_id="1", **first) == ""
    assert own.send("after_tool", call_id="2", **second) == ""


def test_repeats_are_counted_and_never_quoted(talk, run, transcript):
    said = ("Preise immer in Cent speichern", "die Preise bitte in Cent speichern")
    run("import", *(transcript(each) for each in said), transcript("never store Preise in Cent"))
    context = talk().turn("Preise in Cent speichern")
    assert "in 2 earlier conversations" in context and "Cent" not in context
    assert "in 3 earlier conversations" in talk().turn("Preise in Cent speichern")


def test_it_can_be_turned_off(talk, cairn):
    cairn.settings.set(key="hooks.reminder", value=False)
    try:
        assert talk().turn("Remember that we deploy on Tuesdays") == ""
    finally:
        cairn.settings.delete(key="hooks.reminder")
