"""Wherever long output is cut, what is kept can still be masked."""

from io import BytesIO

import pytest

from cairn_client.runner import children
from cairnd.pipelines.rules.excerpts import EXCERPT_CHARS, head, tail
from cairnd.text.secrets import mask
from support.pipelines import agent_phase, pipeline, turn
from support.records import TOKEN

BODY = TOKEN[4:]
KEY = "-----{} RSA PRIVATE KEY-----"
CREDENTIALS = {
    "token": TOKEN,
    "URL": f"https://me:{BODY}@example.invalid/",
    "header": f"Authorization: Bearer {BODY}",
    "key": "\n".join([KEY.format("BEGIN"), *[BODY * 2] * 3, KEY.format("END")]),
}
each_credential = pytest.mark.parametrize("credential", CREDENTIALS.values(), ids=CREDENTIALS)


def assert_masked_and_nearly_whole(excerpt):
    assert "a1B2" not in mask(excerpt)[0]
    assert len(excerpt) > EXCERPT_CHARS - 400


@each_credential
@pytest.mark.parametrize("gap", [" ", "\n", "。"])
def test_an_excerpt_is_not_cut_inside_a_credential(credential, gap):
    for inside in range(len(credential)):
        filler = (f"......{gap}" * 1000)[: EXCERPT_CHARS - inside - 2] + ".."
        assert_masked_and_nearly_whole(tail(f"{gap}{credential}{gap}{filler}"))
        assert_masked_and_nearly_whole(head(f"{filler}{gap}{credential}{gap}"))


@each_credential
@pytest.mark.parametrize("gap", [" ", "\n", '"'])
@pytest.mark.parametrize("dropped", [0, 64 << 10], ids=["where reading starts", "at the cut"])
def test_a_commands_output_is_not_cut_inside_a_credential(credential, gap, dropped, monkeypatch):
    filler = f".......{gap}" * 10_000
    output = f"{filler}{credential.replace(chr(10), gap)}{gap}{filler}".encode()
    for inside in range(1, len(credential), 3):
        monkeypatch.setattr(children, "KEPT_BYTES", len(output) - len(filler) - inside + dropped)
        kept = children._end_of(BytesIO(output))
        assert "a1B2" not in mask(kept)[0]
        assert kept.endswith(filler[-10_000:])


def test_a_failed_agents_last_lines_do_not_start_inside_a_key(bench):
    complaint = "\n".join(["Authorization failed", CREDENTIALS["key"], "bad key", "giving up"])
    agent = bench.agent(turn(f"echo '{complaint}'") | {"exit": 1})
    detail = bench.run(pipeline(agent_phase("build")), agent, status=1)
    error = detail["phases"][0]["attempts"][0]["error"]
    assert error.endswith("giving up")
    assert "Authorization" not in error
    assert "a1B2" not in str(detail)
