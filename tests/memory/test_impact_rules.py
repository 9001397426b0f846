"""The impact of one edit on one claim, as a pure function."""

import random

import pytest

from cairnd.memory.evidence.locating import code_in, pieces_in
from cairnd.memory.evidence.references import Reference
from cairnd.memory.impact.judging import Comparison


def judged(path, symbol, before, after, claim, quotes=()):
    old, new = (
        pieces_in(code_in(path, text.encode()), Reference(path, symbol=symbol))[0]
        for text in (before, after)
    )
    return Comparison(old, new).impact_on(claim, quotes)


# Each function caps a size, and then counts something.
SHAPES = {
    "a.py": "def put(size):\n    {}\n    {}\n",
    "a.js": "function put(size) {{\n  {};\n  {};\n}}\n",
    "a.ts": "function put(size: number) {{\n  {}\n  {}\n}}\n",
    "a.tsx": "const put = (size: number) => {{\n  {}\n  {}\n}}\n",
    "a.go": "package a\n\nfunc put(size int) {{\n\t{}\n\t{}\n}}\n",
    "a.rs": "fn put(size: u32) {{\n    {};\n    {};\n}}\n",
    "A.java": "class A {{\n  void put(int size) {{\n    {};\n    {};\n  }}\n}}\n",
    "a.c": "void put(int size)\n{{\n\t{};\n\t{};\n}}\n",
    "a.cpp": "void put(int size) {{\n  {};\n  {};\n}}\n",
    "A.cs": "class A\n{{\n  void put(int size)\n  {{\n    {};\n    {};\n  }}\n}}\n",
    "a.rb": "def put(size)\n  {}\n  {}\nend\n",
    "a.php": "<?php\nfunction put($size) {{\n  {};\n  {};\n}}\n",
    "a.kt": "fun put(size: Int) {{\n    {}\n    {}\n}}\n",
    "a.swift": "func put(size: Int) {{\n    {}\n    {}\n}}\n",
    "a.sh": "put() {{\n  {}\n  {}\n}}\n",
}


@pytest.mark.parametrize("path", SHAPES)
def test_every_language_has_all_four(path):
    cap, count = "clamp(size, 1024)", "tally(visits)"
    if path == "a.sh":
        cap, count = "clamp size 1024", "tally visits"
    before = SHAPES[path].format(cap, count)
    edits = {
        "contradicted": before.replace("1024", "2048"),
        "touched": before.replace("1024", "most"),
        "near": SHAPES[path].format("return", cap),
        "elsewhere": before.replace("visits", "calls"),
    }
    for quotes in ((), [cap]):
        for impact, after in edits.items():
            found = judged(path, "put", before, after, "It is clamped to 1024.", quotes)
            assert found.impact == impact


SEND = """\
CAP = 30
OTHER = 1


def send(request, retries=3):
    headers = dict(request.headers)
    wait = pick_wait(retries)
    if request.is_secure:
        headers["Authorization"] = token()
    try:
        reply = post(request.url, headers, timeout=min(wait, CAP))
    except Timeout:
        raise GaveUp("the server did not answer in time")
    rows = "select id from sent order by day asc"
    audit.run(rows)
    return reply
"""
AUTH = "Only secure requests get an `Authorization` header."
CAPPED = "The timeout is capped at 30 s."


@pytest.mark.parametrize(
    ("claim", "old", "new", "expected"),
    [
        (CAPPED, "CAP = 30", "CAP = 60", ("contradicted", "30", "60")),
        (CAPPED, "CAP = 30", "CAP = 2 * 60", ("contradicted", "30", "2*60")),
        (CAPPED, "CAP = 30", "CAP = 3 * 10", ("touched", None, None)),
        (CAPPED, "CAP = 30", "CAP = 0x1E", ("touched", None, None)),
        (CAPPED, "CAP = 30", "CAP = settings.cap", ("touched", None, None)),
        ("It is 30 s at most.", "min(", "max(", ("touched", None, None)),
        ("`pick_wait` decides.", "min(wait, CAP)", "CAP", ("near", None, None)),
        (CAPPED, "pick_wait(retries)", "0", ("near", None, None)),
        (CAPPED, "audit.run", "audit.later", ("elsewhere", None, None)),
        ("It retries three times.", "retries=3", "retries=5", ("contradicted", "three", "5")),
        ("It raises `GaveUp`.", "GaveUp", "Failed", ("contradicted", "GaveUp", "Failed")),
        ("It calls `audit`.", "    audit.run(rows)\n", "", ("contradicted", "audit", None)),
        ("It does not raise `GaveUp` first.", "GaveUp", "Failed", ("touched", None, None)),
        (AUTH, '"Authorization"', '"X-Key"', ("contradicted", "Authorization", "X-Key")),
        (AUTH, "if request", "if not request", ("touched", None, None)),
        (AUTH, "did not answer in time", "was too slow to answer", ("elsewhere", None, None)),
        (AUTH, "(request, retries=3)", "(request: Request, retries=3)", ("elsewhere", None, None)),
        (AUTH, "    try:", '    log.info("sending")\n    try:', ("elsewhere", None, None)),
        (AUTH, "    try:", "    headers.clear()\n    try:", ("near", None, None)),
        (AUTH, "    wait =", "    if x:\n        return\n    wait =", ("near", None, None)),
        ("`post` gets the timeout.", "wait = pick_wait(retries)", "wait = 1", ("near", None, None)),
        ("`audit.run` gets the oldest first.", "day asc", "day desc", ("near", None, None)),
        ("`audit.run` always runs.", "    audit.run", "    if x:\n        audit.run", ("near",)),
        ("There is no proxy: `post` is direct.", "retries=3", "retries=3, proxy=None", ("near",)),
        ("We chose this in March.", "audit.run", "audit.later", ("touched", None, None)),
    ],
)
def test_what_an_edit_does_to_a_claim(claim, old, new, expected):
    found = judged("a.py", "send", SEND, SEND.replace(old, new), claim)
    assert (found.impact, found.stated, found.now)[: len(expected)] == expected
    assert bool(found.lines) == (found.impact != "elsewhere")


SWITCH = "func f() {\n\tswitch kind {\n\tcase A:\n\t\ta()\n\t}\n}\n"
FIELDS = "def f():\n    p.jar = old.jar\n    p.body = old.body\n    send(p)\n"
ORDER = "def f():\n    keys = [\n        host,\n        scheme,\n        port,\n        a,\n    ]\n"
PORT_LAST = "The keys are host, scheme and port."
GO_VERSION = ("contradicted", "1.13", "1.14")
TWICE = "o = {\n  f: function f() {\n    a()\n    keep(config)\n  }\n}\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "claim", "expected"),
    [
        ("a.go", SWITCH, "\t}", "\tcase B:\n\t}", "Other kinds are ignored.", ("near",)),
        ("a.py", FIELDS, "old.jar", "None", "The body is shared.", ("elsewhere",)),
        ("a.py", FIELDS, "old.jar", "None", "It sends.", ("near",)),
        ("a.py", ORDER + "    use(keys, host, scheme)\n", "port", "b", PORT_LAST, ("touched",)),
        ("a.py", "f = True\n", "True", "False", "It is true.", ("contradicted", "true", "False")),
        ("a.py", "def f():\n  return True\n", "True", "False", "It is true.", ("touched",)),
        ("a.js", TWICE, "(config)", "(copy(config))", "`f` keeps the config.", ("touched",)),
        ("a.py", "def f():\n  say('Go 1.13+')\n", "13", "14", "It needs Go 1.13.", GO_VERSION),
    ],
)
def test_other_shapes_of_code(path, text, old, new, claim, expected):
    found = judged(path, "f", text, text.replace(old, new), claim)
    assert (found.impact, found.stated, found.now)[: len(expected)] == expected


def test_a_renamed_local_matters_only_to_a_claim_that_names_it():
    after = SEND.replace("reply", "answer")
    assert judged("a.py", "send", SEND, after, CAPPED).impact == "elsewhere"
    assert judged("a.py", "send", SEND, after, "It returns `reply`.").impact == "contradicted"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.json", '{\n  "port": 8080,\n  "name": "web"\n}\n'),
        ("a.yml", "port: 8080\nname: web\n"),
        ("a.toml", 'port = 8080\nname = "web"\n'),
        ("a.conf", "port 8080\nname web\n"),
    ],
)
def test_settings_have_impacts_too(path, text):
    for old, new, impact in (("8080", "9090", "contradicted"), ("web", "api", "elsewhere")):
        found = judged(path, None, text, text.replace(old, new), "The port is 8080.")
        assert found.impact == impact


def test_no_edit_of_a_quoted_line_is_elsewhere():
    rng, lines = random.Random(7), SEND.splitlines()
    for _ in range(200):
        at = rng.randrange(5, len(lines))
        edited = [*lines]
        cut = rng.randrange(len(lines[at]) - len(lines[at].lstrip()) + 1, len(lines[at]))
        edited[at] = lines[at][:cut] + rng.choice(["é", "(", '"', "+1", "]"]) + lines[at][cut:]
        found = judged("a.py", None, SEND, "\n".join(edited), "It is so.", [lines[at]])
        assert found.impact != "elsewhere", edited[at]
        for line in found.lines:
            assert all(0 <= start <= end <= len(line.text) for start, end in line.marks)
