"""Wherever long output is cut, what is kept can still be masked."""

from io import BytesIO

import pytest

from cairn_client.runner import children
from cairnd.pipelines.rules.excerpts import EXCERPT_CHARS, head, tail
from cairnd.text.secrets import mask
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
def test_a_commands_output_is_not_cut_inside_a_credential(credential, monkeypatch):
    output = f"{credential}\n{'......' * 1000}\n".encode()
    for cut in range(1, len(credential)):
        monkeypatch.setattr(children, "KEPT_BYTES", len(output) - cut)
        assert_masked_and_nearly_whole(children._end_of(BytesIO(output)))
