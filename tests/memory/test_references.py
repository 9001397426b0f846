"""Reading a reference, and finding the symbol that it names."""

import pytest

from cairnd.memory.evidence.locating import follow, span_in
from cairnd.memory.evidence.references import Reference, Span, read_reference

ROOT = "/home/me/my.app (old)"


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        *((f"a.py{lines}", "a.py:12-30") for lines in (":12-30", "#L12-L30", "#L12-30", ":30-12")),
        *((f"a.py{lines}", "a.py:12-30") for lines in (" lines 12–30", ", Lines 12 to 30")),
        *((f"a.py{lines}", "a.py:12-30") for lines in (" (lines 12-30)", " L12-L30", ":12-30 (f)")),
        *((f"a.py{line}", "a.py:12") for line in (":12", ":12:5", "#L12", " line 12")),
        *((f"a.py{symbol}", "a.py::f") for symbol in ("::f", " (f)", " (`f()`)", "::f[1]", ":f")),
        ("`./src\\net//a.py:3`", "src/net/a.py:3"),
        (f"{ROOT}/a.py (f)", "a.py::f"),
        ("app/(auth)/[id]/my page.tsx:3", "app/(auth)/[id]/my page.tsx:3"),
        ("a (copy).md", "a (copy).md"),
        ("Makefile (test)", "Makefile::test"),
        ("https://example.invalid:80/a.py", "None"),
        *((f"a.h::A::operator{pair}",) * 2 for pair in ("[]", "()")),
        ("n/a", "None"),
    ],
)
def test_references(text, meaning):
    assert str(read_reference(ROOT, text)) == meaning


# The lines that begin with > are the symbol's.
SYMBOLS = [
    (
        "a.py",
        "A.run",
        "class B:\n  def run(s): ...\nclass A:\n>  @cached\n>  def run(s):\n>    pass",
    ),
    ("a.py", "TestA::test_b", "class TestA:\n>  async def test_b(s):\n>    '''\n>x\n>'''\nx = 1"),
    ("a.py", "LIMIT", "print(LIMIT)\n>LIMIT: int = (\n>  30\n>)\nOTHER = 1"),
    ("broken.py", "run", ">@cached(1)\n>def run(\n>  a,\n>) -> None:\n>  pass\n\ndef ("),
    ("a.ts", "run", "// function run\nrun();\n>export function run() {\n>  a();\n>}\nb();"),
    ("a.ts", "run", "prerun = 1\n>const run = () => {\n>  a();\n>};\nb();"),
    ("a.test.js", "backs off", "it('other', f);\n>it('backs off', () => {\n>  a();\n>});"),
    ("a.go", "Pool.Get", "type Pool struct {\n}\n>func (p *Pool) Get() int {\n>\treturn 1\n>}"),
    ("a.rs", "Pool::get", "impl Pool {\n>  #[inline]\n>  pub fn get(&self) {\n>    1\n>  }\n}"),
    ("a.c", "run", "int run(void);\n>int run(void)\n>{\n>  return 1;\n>}\nint b;"),
    ("a.rb", "Pool#get", "class Pool\n>  def get\n>    1\n>  end\nend"),
    ("a.toml", "tool.ruff", "[project]\na = 1\n>[tool.ruff]\n>b = 2\n\n[other]"),
    ("a.yml", "jobs.test", "jobs:\n  lint: a\n>  test:\n>    b: c\n  last: d"),
    ("a.md", "the-limits", "# A\n>## The limits\n>```\n># code\n>```\n>### Inner\n\n## Next"),
]


@pytest.mark.parametrize(("path", "symbol", "marked"), SYMBOLS)
def test_symbols(path, symbol, marked):
    lines = marked.encode().split(b"\n")
    own = [number for number, line in enumerate(lines, 1) if line.startswith(b">")]
    lines = [line.removeprefix(b">") for line in lines]
    assert span_in(lines, Reference(path, symbol=symbol)) == (own[0], own[-1])
    assert span_in(lines, Reference(path, symbol="absent")) is None


def test_a_long_span_is_followed_among_equal_lines():
    old = [b"0"] * 300_000 + [b"end"]
    assert follow(old, Span(200_001, 300_001), [b"new", *old]) == (200_002, 300_002)
