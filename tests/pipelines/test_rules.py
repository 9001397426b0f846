"""Envelopes, gates, boundaries and acceptance, as tables."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cairnd.pipelines.rules.acceptance import PhaseOutcome, judge
from cairnd.pipelines.rules.boundary import outside
from cairnd.pipelines.rules.definitions import Acceptance, CustomField, GateUse
from cairnd.pipelines.rules.envelopes import KINDS, envelope_model, instructions, read_envelope
from cairnd.pipelines.rules.gates import Evidence, run_gate
from cairnd.pipelines.rules.steps import FileFacts

LAST = '{"status": "success", "summary": "last"}'
CUSTOM = [
    CustomField(name="risk", type="number", required=True, description="from 0 to 9"),
    CustomField(name="json", type="string[]"),
    CustomField(name="urgent", type="boolean"),
    CustomField(name="ticket", type="string"),
]


@pytest.mark.parametrize(
    "reply",
    [
        LAST,
        f"Here it is:\r\n```json\r\n{LAST}\r\n```\r\nAnything else?",
        f'A draft: {{"status": "fail"}}. Final: {LAST}',
        f"In code, `if (x) {{ y(); }}` and {{'a': 1}} are no envelopes. {LAST} Nor is {{this}}.",
        f'A broken draft: {{"status": oops\n{LAST}',
        '{"status": "success", "artifacts": null, "own": {"status": "}"}, "summary": "last"}',
    ],
)
def test_the_last_object_is_the_envelope(reply):
    reading = read_envelope(reply, KINDS["generic"])
    assert (reading.fault, reading.payload["summary"]) == (None, "last")


@pytest.mark.parametrize(
    ("kind", "reply", "fault"),
    [
        ("generic", "", "no JSON object"),
        ("generic", '{"summary": "x"}', "`status`: Field required"),
        ("generic", '{"status": "done"}', "'success' or 'fail'"),
        ("generic", f'{LAST} No, wait: {{"status": "fail",}}', "does not parse"),
        ("generic", '{"status": "success", "n": NaN}', "NaN"),
        ("generic", '{"status": "success", "n": ' + "[" * 5000, "nested too deeply"),
        ("generic", r'{"status": "success", "summary": "\u0000"}', "NUL"),
        ("generic", '{"status": "success", "n": [99999999999999999999]}', "`n.0`: does not fit"),
        ("review", LAST, "`approved`: Field required"),
        ("review", '{"status": "success", "approved": "yes"}', "`approved`"),
        ("scout", '{"status": "success", "findings": [1]}', "`findings.0`"),
        ("plan", '{"status": "success", "commit_message": 1}', "`commit_message`"),
        ("document", '{"status": "success", "documented_files": "a"}', "`documented_files`"),
    ],
    ids=lambda value: value[:30],
)
def test_an_invalid_reply_has_its_fault_named(kind, reply, fault):
    assert fault in read_envelope(reply, KINDS[kind]).fault


def test_a_fault_quotes_only_the_start_of_a_long_key():
    fault = read_envelope(f'{{"status": "fail", "{"k" * 300_000}": NaN}}', KINDS["generic"]).fault
    assert fault.startswith("`kkk") and len(fault) < 5000


@pytest.mark.parametrize("kind", KINDS)
def test_the_example_in_the_prompt_is_itself_valid(kind):
    model = envelope_model(kind, CUSTOM)
    reading = read_envelope(instructions(model).split("```")[1], model)
    assert reading.fault is None
    assert {"risk", "json", "urgent", "ticket"} <= set(reading.payload)


def test_an_echo_of_the_prompt_is_no_answer():
    model = KINDS["review"]
    assert "no JSON object" in read_envelope(f"Review.\n{instructions(model)}\n", model).fault


def test_custom_fields_are_typed_and_can_be_required():
    model = envelope_model("generic", CUSTOM)
    assert "`risk`: required; from 0 to 9" in instructions(model)
    assert "`risk`: Field required" in read_envelope(LAST, model).fault
    assert "`urgent`" in read_envelope('{"status": "fail", "risk": 1, "urgent": 1}', model).fault
    assert read_envelope('{"status": "fail", "risk": 0.5}', model).payload["risk"] == 0.5


@given(st.text(), st.text().filter(lambda text: "\0" not in text))
def test_any_prose_may_come_before_an_envelope(prose, summary):
    reply = f"{prose}\n\n" + json.dumps({"status": "success", "summary": summary})
    assert read_envelope(reply, KINDS["generic"]).payload["summary"] == summary


FILES = {
    "a.json": FileFacts(path="a.json", state="file", size=2),
    "bad.json": FileFacts(path="bad.json", state="file", size=1, json_error="does not parse"),
    "empty": FileFacts(path="empty", state="file"),
    "../up": FileFacts(path="../up", state="outside"),
}
UNMET = [{"requirement": "fast", "met": False}]


@pytest.mark.parametrize(
    ("gate", "envelope", "failing"),
    [
        ("artifacts_exist", {"artifacts": ["empty", "../up", "none"]}, ["../up", "none"]),
        ("artifacts_exist", {"document_path": "none"}, ["none"]),
        ("artifacts_exist", {}, []),
        ("files_non_empty", {"artifacts": ["a.json", "empty", "none"]}, ["empty", "none"]),
        ("json_parses", {"artifacts": ["a.json", "bad.json", "empty"]}, ["bad.json"]),
        ("diff_matches_claims", {"changed_files": ["./src/a.py"]}, []),
        ("diff_matches_claims", {"changed_files": ["/work/src/a.py", "b.py"]}, ["b.py"]),
        ("diff_matches_claims", {"changed_files": []}, ["src/a.py"]),
        ("verdict_consistent", {"approved": True}, []),
        ("verdict_consistent", {"approved": True, "blocking": ["leak"]}, ["blocking: leak"]),
        ("verdict_consistent", {"approved": True, "findings": UNMET}, ["unmet: fast"]),
        ("verdict_consistent", {"approved": False, "findings": UNMET}, []),
        ("verdict_consistent", {"approved": False}, ["verdict"]),
        ("verdict_consistent", {}, ["verdict"]),
        ("made_up", {}, ["made_up"]),
    ],
)
def test_gates(gate, envelope, failing):
    checks = run_gate(GateUse(gate=gate), Evidence(envelope, "/work", FILES, changed=["src/a.py"]))
    assert checks
    assert [check.item for check in checks if not check.ok] == failing


@pytest.mark.parametrize(
    ("writes", "allowed", "refused"),
    [
        (None, [".github/ci.yml", ".gitignore"], [".git", ".git/config", "sub/.git/HEAD"]),
        ([], [], ["a"]),
        (["docs"], ["docs", "docs/a/b.md"], ["docs2/a", "src/docs/a"]),
        (["./docs/"], ["docs/a"], ["a"]),
        (["*.md"], ["README.md"], ["docs/a.md"]),
        (["**/*.md"], ["README.md", "docs/a.md"], ["a.py"]),
        (["src/**"], ["src/a/b"], ["src2/a"]),
        (["app/[id]"], ["app/[id]/page.tsx"], ["app/other"]),
    ],
)
def test_write_boundaries(writes, allowed, refused):
    assert outside(writes, allowed + refused) == sorted(refused)


ALL, LAST_PHASE = {"kind": "all_phases_pass"}, {"kind": "last_phase_pass"}
STATUS = {"kind": "envelope_status", "phase": "b"}
PASSED = {"kind": "phase_flag", "phase": "b", "flag": "passed"}
APPROVED = PASSED | {"flag": "approved"}


@pytest.mark.parametrize(
    ("rule", "first", "second", "envelope", "verdict"),
    [
        (ALL, "success", "success", None, (True, "every phase passed")),
        (ALL, "skipped", "success", None, (True, "every phase passed (skipped: a)")),
        (ALL, "fail", "queued", None, (False, "a failed")),
        (ALL, "success", "queued", None, (False, "b did not run")),
        (LAST_PHASE, "fail", "success", None, (True, "a failed; b passed")),
        (LAST_PHASE, "success", "skipped", None, (False, "b was skipped")),
        (STATUS, "success", "success", {"status": "success"}, (True, "b reported success")),
        (STATUS, "success", "success", {"status": "fail"}, (False, "b did not report success")),
        (STATUS, "success", "fail", {"status": "success"}, (False, "b failed")),
        (PASSED, "success", "success", {"approved": False}, (True, "b passed")),
        (APPROVED, "success", "success", {"approved": True}, (True, "b approved")),
        (APPROVED, "success", "success", {"approved": "true"}, (False, "b did not approve")),
        (APPROVED, "success", "fail", {"approved": True}, (False, "b failed")),
    ],
)
def test_acceptance(rule, first, second, envelope, verdict):
    phases = [PhaseOutcome("a", first), PhaseOutcome("b", second, envelope=envelope)]
    assert judge(Acceptance(**rule), phases) == verdict
