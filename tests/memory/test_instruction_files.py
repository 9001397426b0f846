"""Instruction files stay true: tasks, names, commands and dependencies, with no set-up."""

import json
import os
import uuid

import pytest

from cairnd.memory.records.parse import parse_record
from support.waiting import wait_until

CONFIG = ".agent-memory/cairn.toml"
PACKAGE = """{
  "name": "shop",
  "scripts": {
    "serve": "vite",
    "test": "vitest"
  },
  "dependencies": {
    "dayjs": "^1.11.0",
    "react": "^18.2.0"
  }
}
"""
COMMANDS = """import argparse
context = commands.add_parser("context").add_subparsers()
context.add_parser("check")
context.add_argument("--dry-run")
"""
MONEY = "def round_to_cents(amount):\n    return round(amount, 2)\n"
# A file, its text, an edit, a line of AGENTS.md, and the kind, dead text and fix that it gets.
CASES = [
    ("package.json", PACKAGE, ("serve", "dev"), "`npm run serve`", "task", "serve", "dev"),
    ("package.json", PACKAGE, ("serve", "dev"), "| `pnpm -F a serve` |", "task", "serve", "dev"),
    ("package.json", PACKAGE, ("dayjs", "luxon"), "Dates: `dayjs`", "dependency", "dayjs", None),
    ("package.json", PACKAGE, ("18.2", "19.1"), "We use React 18.", "version", "18", "19"),
    ("package.json", PACKAGE, ("serve", "dev"), "Run npm run serve.", "task", "serve", "dev"),
    ("pyproject.toml", 'dev = ["arrow"]', ("arrow", "b"), "`arrow`", "dependency", "arrow", None),
    ("Makefile", "audit: x\n\tls\n", ("audit: x", "b:"), "`make -j2 audit`", "task", "audit", None),
    ("justfile", "fmt *a:\n  ls\n", ("fmt", "tidy"), "```\n$ just fmt\n```", "task", "fmt", "tidy"),
    ("Taskfile.yml", "tasks:\n  gen:\n    a: b\n", ("gen", "g"), "`task gen`", "task", "gen", "g"),
    ("mise.toml", '[tasks."a:b"]\nrun="x"', ("a:b", "c"), "`mise run a:b`", "task", "a:b", "c"),
    ("composer.json", '{"scripts": {"cs": "x"}}', ("cs", "y"), "`composer cs`", "task", "cs", "y"),
    ("m.py", MONEY, ("round_to", "to"), "`round_to_cents()`", "name", "round_to_cents", "to_cents"),
    ("m.js", "f(process.env.DB_URL)", ("DB_URL", "D"), "Set DB_URL.", "name", "DB_URL", "D"),
    ("bin/shop", COMMANDS, ('"check"', "x"), "`shop context check`", "command", "check", None),
    ("bin/shop", COMMANDS, ("dry-run", "no"), "`shop --dry-run`", "flag", "--dry-run", "--no"),
]


def found(memory, **params):
    return [(m["kind"], m["text"], m["fix"]) for m in memory.check(**params)["mentions"]]


def files(memory):
    return [m["path"].removeprefix("../") for m in memory.check()["mentions"]]


@pytest.mark.parametrize(("file", "text", "edit", "line", "kind", "dead", "fix"), CASES)
def test_what_was_true_and_has_gone(memory, project, file, text, edit, line, kind, dead, fix):
    project.write(file, text)
    project.write("CHANGELOG.md", line)
    project.write("AGENTS.md", f"{line}\n\n`npm run example`, `my_function()`, `git context check`")
    project.commit()
    assert found(memory) == []
    project.write(file, text.replace(*edit))
    assert found(memory) == found(memory, since="HEAD") == [(kind, dead, fix)]
    commit = project.commit()
    project.commit("Later")
    [mention] = memory.check()["mentions"]
    assert (mention["commit"], mention["fix"]) == (commit, fix)
    assert found(memory, since="HEAD") == []
    project.write(file, text)
    assert found(memory) == []


def test_what_is_alive_elsewhere_or_was_never_ours(memory, project):
    project.write("a.py", f"{MONEY}use_effect()\n\nclass OldClient: ...\n")
    project.write("AGENTS.md", "`round_to_cents`, `use_effect()`. Never use `OldClient`.")
    project.commit()
    project.write("a.py", "")
    project.write("b.py", MONEY)
    assert found(memory) == []
    project.commit()
    assert found(memory) == []


CLAIMS = [
    "Use `round_to_cents()`.",
    "```py\ntotal = round_to_cents(x)\n```",
    "```sh\nAPP_DB_URL=x npm start\n```",
    "- **Stack**: TypeScript, React 18",
    "This is a React\N{NO-BREAK SPACE}18 app.",
    "| Library | Version |\n|---|---|\n| React | 18 |",
    "Never store a price without `round_to_cents()`.",
    "Do not forget to call `round_to_cents()`.",
    "Handlers live in shop/api/handlers.",
    "├── money.py\n└── keep.js",
    "```markdown\n├── money.py\n└── keep.js\n```",
    "```\n├── api/handlers/\n├── keep.js\n├── package.json\n└── yours.js\n```",
    "```powershell\ngo run lib/helpers.go\n```",
    "For the pattern see e.g. `lib/helpers.go`.",
    "## Changelog\n\nNone.\n\n## Code\n\nIn `lib/helpers.go`.",
    "`lib/helpers.go` will be removed.",
    "- Removed:\n  - one\n- Kept: `lib/helpers.go`",
    "Removed:\n\n- one\n\nSee `lib/helpers.go`.",
    "```py\n# Bad\nround(1)\n\n# Good\nround_to_cents(1)\n```",
    "```\n~/.shop/\n└── a.db\n\nlib/helpers.go\n```",
    "See [the helpers](mdc:lib/helpers.go).",
    "The state has `ordersById`.",
    "Query `order_lines`.",
]
NO_CLAIMS = [
    "This is shop.md. Create `helpers.go`. Tried against react@18.2.0.",
    "## React 18\n\nPrefer transitions (React 18).\n\n- React 18 features",
    "It is possible since React 18.",
    "Ask the `round_to_cents` tool. Rules go in `.claude/rules/`.",
    "```sh\nUV_LINK=copy uv sync\n```",
    "Use `dayjs`, as in `dayjs --help`.",
    "Run `npm i -g shop.md`.",
    "Write a `lib/helpers.go` first.",
    "Read `lib/helpers.go` if it exists.",
    "Use snake case (e.g. `round_to_cents`).",
    "`lib/helpers.go` fue eliminado.",
    "## Recent changes\n\n### May\n\n- Sped up `round_to_cents()`",
    "- [x] Test `lib/helpers.go`",
    "```\nfix: round\n\n- Updated lib/helpers.go too\n```",
    "```py\ndef round_to_cents(x): ...\n```\n\n```py\nround_to_cents(1)\n```",
    "```py\n# Bad\nround_to_cents(1)\n```",
    "```sh\nAPP_DB_URL=x\necho $APP_DB_URL\n```",
    "```js\nif (hasMore) next()\n```",
    "Set `OLLAMA_BASE_URL`.",
    "```\n├── api/handlers/\n├── api/yours/\n└── api/mine/\n```",
    "Run `pytest keep.js:400`.",
    "It needs Node 20, and ships `keep.js`.",
    "`lib/helpers.go` was 900 lines long.",
    "- **Issue #12:** `round_to_cents` lost a cent.",
    "## [0.3.1]\n\n- Faster `round_to_cents()`",
    "### 已删除\n\n- `lib/helpers.go`",
    "These were removed:\n\n- `lib/helpers.go`",
    "- Removed:\n  - `lib/helpers.go`",
    "```py\n# Bad\nx = 1\n\nround_to_cents(x)\n```",
    "```markdown\nChange `round_to_cents`.\n```",
    "Run `pnpm lib:app.web`.",
    "It scans the user's project for `lib/`.",
    "## In your project\n\n- `lib/helpers.go`",
    "Under `~/.shop/` it keeps `lib/`.",
    "```\n~/.shop/\n├── a.db\n\n└── lib/\n```",
    "```\nlib/\n├── helpers.go\n├── <area>.go\n└── <area>_test.go\n```",
    "Open changes are in `lib/`, each in `lib/<id>/`.",
    "```\nmy-app/\n└── lib/\n```",
]


def test_a_line_that_holds_without_the_thing_is_not_dead(memory, project):
    for number, text in enumerate(CLAIMS + NO_CLAIMS):
        project.write(f"p{number:02}/AGENTS.md", text)
    for name in ("shop.md", "lib/helpers.go", ".claude/rules/a.md", "cmd/shop/api/handlers/a.go"):
        project.write(name, name)
    project.write("ci.sh", "UV_LINK=copy uv sync")
    project.write("money.py", MONEY)
    project.write("lib/state.ts", "interface State {\n  ordersById: Orders;\n}\n")
    project.write("lib/schema.sql", "CREATE TABLE IF NOT EXISTS shop.order_lines (id int);\n")
    project.write("keep.js", "  const hasMore = f(env.APP_DB_URL, env.OLLAMA_BASE_URL)\n")
    more = '{\n"engines": {"node": ">=20"},\n"files": [\n  "keep.js"\n],'
    project.write("package.json", PACKAGE.replace("{", more, 1))
    project.commit()
    project.git("rm", "-r", "shop.md", "lib", "cmd", "money.py", "ci.sh", ".claude/rules/a.md")
    project.write("keep.js", "f(env[`${provider}_BASE_URL`])\n")
    project.write("package.json", PACKAGE.replace("18.2", "19.1").replace("dayjs", "luxon"))
    expected = [f"p{number:02}/AGENTS.md" for number in range(len(CLAIMS))]
    assert files(memory) == expected
    project.commit()
    assert files(memory) == expected


@pytest.mark.parametrize(
    ("file", "code", "is_dead"),
    [
        ("tool.py", 'folder = home / "journal"', False),
        ("tool.js", "mkdir(`${project}/journal`)", False),
        ("tool.py", 'kind = "journal"  # It was in journal/.', True),
        ("tsconfig.json", '{"exclude": ["journal/"]}', True),
    ],
)
def test_a_folder_that_the_program_makes_is_its_users_own(memory, project, file, code, is_dead):
    project.write("journal/monday.md", "Rain")
    project.write(file, code)
    project.write("AGENTS.md", "Entries live in `journal/`.")
    project.commit()
    project.git("rm", "-r", "journal")
    dead = [("path", "journal/", None)]
    assert found(memory) == found(memory, since="HEAD") == dead * is_dead
    project.commit()
    assert found(memory) == dead * is_dead
    project.write(file, "")
    assert found(memory) == dead


def test_what_only_shares_its_name_with_something_gone(memory, project):
    notes = {
        ".claude/skills/any/SKILL.md": "Look for `lib/`.",
        ".claude/skills/vendor/SKILL.md": "`round_to_cents`, `their_one`, `their_two`",
        "kit/.claude/agents/a.md": "Read `helpers.go`.",
        ".claude/agents/any.md": "Try `helpers.go`, `app/main.go` or `app/util.go`.",
        "b/AGENTS.md": "Each run leaves a `last-run-report.json`.",
        "a/AGENTS.md": "Dates are by `dayjs`.",
        ".cursor/rules/copy.mdc": "# CLAUDE.md - Shop",
    }
    ours = ".claude/skills/ours/SKILL.md"
    for path, text in (notes | {ours: "`round_to_cents`"}).items():
        project.write(path, text)
    project.write("CLAUDE.md", "# CLAUDE.md\n\nBe brief.\n")
    project.write("lib/helpers.go", "package lib")
    project.write("lib/money.py", MONEY)
    project.write("package.json", PACKAGE)
    project.write("lib/last-run-report.json", "{}")
    project.write("src/dayjs.js", "save('last-run-report.json')")
    project.commit()
    project.git("rm", "-r", "lib", "package.json")
    project.git("mv", "CLAUDE.md", "AGENTS.md")
    project.commit()
    assert files(memory) == [ours]


REAL = "- `src/cart_total.py`\n- `src/tax_rate.py`\n"
TASKS = "`make lint`, `make test`, "
NEVER_THERE = [
    (f"{REAL}- `src/coupons.py`", "src/coupons.py"),
    ("- `cart_total.py`\n- `tax_rate.py`\n- `gift_card.py`", "gift_card.py"),
    (f"{REAL}- `src/coupons/`", "src/coupons/"),
    ("Coupons are defined in `src/coupons.py`.", "src/coupons.py"),
    ("Mind `src/net/tax_rate.py`.", "src/net/tax_rate.py"),
    ("[Coupons](../src/coupons.py)", "../src/coupons.py"),
    (f"{REAL}- [coupons.py](mdc:src/coupons.py)", "src/coupons.py"),
    (f"{TASKS}`make audit`", "audit"),
    ("Mind `src/coupons.py`.", None),
    (f"{REAL}- `src/a.py`\n- `src/b.py`", None),
    (f"{REAL}- `src/my_module.py`", None),
    (f"{REAL}- `src/coupons.py` (generated)", None),
    (f"{REAL}- `src/prices.db`", None),
    (f"{REAL}- `src/cache.bin`", None),
    (f"{REAL}- `lib/coupons.py`", None),
    (f"## Planned layout\n\n{REAL}- `src/coupons/`", None),
    (f"{REAL}- `src/[area]/`", None),
    ("```\nsrc/\n├── cart_total.py\n├── tax_rate.py\n└── pool.py\n```", None),
    ("```\nsrc/net/\n└── tax_rate.py\n```", None),
    ("src/\n├── cart_total.py\n├── tax_rate.py\n└── gift_card.py", None),
    ("Put helpers in `src/helpers/`.", None),
    ("Mind `src/rate_tax.py`.", None),
    ("[Coupons](/coupons.html), [tax](src/tax_rate.py)", None),
    ("`make audit`", None),
    (f"{TASKS}`cd ../site && make audit`", None),
]


def test_what_never_existed_needs_more_than_its_absence(memory, project, run):
    for name in ("cart_total", "tax_rate", "net/pool"):
        project.write(f"src/{name}.py", 'open("src/prices.db")')
    project.write(".gitignore", "*.bin")
    project.write("Makefile", "lint:\n\tls\ntest:\n\tls\n")
    project.commit()
    for number, (text, _) in enumerate(NEVER_THERE):
        project.write(f"p{number:02}/AGENTS.md", text)
    project.write(".claude/skills/a/SKILL.md", NEVER_THERE[0][0])
    expected = [(text, None) for _, text in NEVER_THERE if text]
    assert [each[1:] for each in found(memory, since="HEAD")] == expected
    project.commit()
    assert [each[1:] for each in found(memory)] == expected
    said = run("check").stdout
    assert "make audit does not exist\n" in said
    assert "src/net/tax_rate.py does not exist, but src/tax_rate.py does" in said
    project.write("Makefile", "lint:\n\tls\ntest:\n\tls\n%:\n\tls\n")
    assert [each[1:] for each in found(memory)] == expected[:-1]


@pytest.mark.parametrize("runner", ["bun", "yarn"])
def test_some_runners_also_run_the_programs_of_packages(memory, project, runner):
    project.write("package.json", PACKAGE)
    tasks = ("serve", "test", "tsc")
    project.write("AGENTS.md", "\n".join(f"- `{runner} run {task}`" for task in tasks))
    project.commit()
    assert found(memory) == []
    project.write("AGENTS.md", f"`{runner} run serve`, `{runner} run test`, `{runner} run db:seed`")
    assert found(memory) == [("task", "db:seed", None)]


def test_cursors_links_are_followed(memory, project):
    project.write("lib/helpers.go", "package lib")
    project.write(".cursor/rules/go.mdc", "[Helpers](mdc:lib/helpers.go), [Go](mdc:https:/go.dev)")
    project.commit()
    project.git("mv", "lib", "pkg")
    assert found(memory) == [("path", "lib/helpers.go", "pkg/helpers.go")]


def test_a_rule_in_a_hidden_subfolder_speaks_of_the_whole_project(memory, project):
    project.write("lib/helpers.go", "package lib")
    project.write(".windsurf/rules/.stack/go.md", "Read `helpers.go`.")
    project.commit()
    project.git("rm", "-r", "lib")
    project.commit()
    assert found(memory) == [("path", "helpers.go", None)]


def test_a_least_version_is_dead_only_for_a_runtime(memory, project):
    package = PACKAGE.replace("{", '{"engines": {"node": ">=18"},', 1)
    project.write("package.json", package)
    project.write("AGENTS.md", "- React 18+\n- React 18.x (or newer)\n- Node 18+")
    project.commit()
    project.write("package.json", package.replace("18", "20"))
    assert [m["mention"] for m in memory.check()["mentions"]] == ["Node 18"]


def test_a_hidden_folder_that_the_agent_fills_may_be_empty(memory, project):
    project.write(".work/plans/a.md", "A plan")
    project.write(".work/rules/a.md", "A rule")
    note = "Write each plan in `.work/plans/`.\n\nList `.work/plans/` and `.work/rules/` first."
    project.write("AGENTS.md", note)
    project.commit()
    project.git("rm", "-r", ".work")
    project.commit()
    assert found(memory) == [("path", ".work/rules/", None)]


def test_a_sample_in_a_skill_has_no_near_miss(memory, project):
    project.write("docs/DESIGN.md", "# Design")
    project.write(".claude/skills/a/SKILL.md", "```txt\n- [Design](docs/design.md)\n```")
    project.write(".claude/skills/b/SKILL.md", "Read `docs/design.md`.")
    project.commit()
    assert files(memory) == [".claude/skills/b/SKILL.md"]


def test_a_tool_that_a_task_still_fetches_is_alive(memory, project):
    project.write("requirements.txt", "vulture==2.0\n")
    project.write("AGENTS.md", "We lint with `vulture`.")
    project.commit()
    project.write("requirements.txt", "")
    assert found(memory) == [("dependency", "vulture", None)]
    project.write("Makefile", "lint:\n\tuvx vulture\n")
    assert found(memory) == []


def test_what_came_only_after_the_line_is_not_what_it_meant(memory, project):
    project.write("AGENTS.md", "Plans go to `notes/plan.md`, by `save_plan()`.")
    project.commit()
    assert found(memory) == []
    project.write("notes/plan.md", "A plan")
    project.write("a.py", "def save_plan(): ...")
    project.commit()
    project.git("rm", "notes/plan.md", "a.py")
    project.commit()
    assert found(memory) == []
    memory.unwatch()
    assert found(memory) == []


def test_a_skill_may_put_in_place_what_it_names(memory, project, money):
    skills = [f".claude/skills/{name}/SKILL.md" for name in ("add-money", "restore", "review")]
    for skill in skills:
        project.write(skill, "It has `src/money.py`.")
    project.commit()
    project.git("rm", "src/money.py", "AGENTS.md")
    project.write(skills[1], "It has `src/money.py`.\n\nMerge the branch first.")
    project.commit()
    assert files(memory) == skills[2:]


def test_no_skill_puts_in_place_the_task_that_it_runs(memory, project):
    project.write(".claude/skills/add-page/SKILL.md", "Then run `make audit`.")
    project.write("Makefile", "audit:\n\tls\n")
    project.commit()
    project.write("Makefile", "")
    project.commit()
    assert found(memory) == [("task", "audit", None)]


def test_a_line_dies_when_its_branch_takes_in_an_earlier_removal(memory, project, money):
    project.git("branch", "topic")
    project.git("rm", "src/money.py", "AGENTS.md")
    removal = project.commit()
    project.git("switch", "topic")
    project.write("CLAUDE.md", "See `src/money.py`.")
    project.git("add", "--all")
    project.git("commit", "--message=Note", "--date=2037-01-01T00:00")
    project.git("rebase", "--force-rebase", "--committer-date-is-author-date", "HEAD^")
    project.git("merge", "--no-edit", "main")
    assert [m["commit"] for m in memory.check()["mentions"]] == [removal]


def test_near_misses_and_imports(memory, project):
    for name in (".golangci.yaml", "docs/style.md", "db/schema.sql"):
        project.write(name, name)
    project.write("CLAUDE.md", "`.golangci.yml` @docs/stlye.md @db/schema.sql @no.md @types/node")
    project.commit()
    project.git("rm", "db/schema.sql")
    assert found(memory) == [
        ("path", ".golangci.yml", ".golangci.yaml"),
        ("import", "docs/stlye.md", "docs/style.md"),
        ("import", "db/schema.sql", None),
        ("import", "no.md", None),
    ]


@pytest.fixture
def money(project):
    project.write("src/money.py", MONEY)
    project.write("AGENTS.md", "Use `round_to_cents()`.\n")
    project.commit()
    return lambda: project.write("src/money.py", MONEY.replace("round_to", "to"))


def test_which_files_count(memory, project, money, tmp_path):
    ours = [
        *(".agents/skills/test/SKILL.md", ".claude/agents/a.md", ".claude/commands/b/c.md"),
        ".codex/agents/a.toml",
        *(".windsurfrules", "AGENTS.md", "AGENTS.override.md", "api/Claude.md", "docs/style.md"),
    ]
    for name in (*ours, "README.md", "docs/agents.md", "tests/fixtures/AGENTS.md"):
        project.write(name, "Use `round_to_cents()`.\n")
    project.write("CLAUDE.md", "@docs/style.md")
    (tmp_path / "outside.md").write_text("Use `round_to_cents()`.\n")
    (project.path / "GEMINI.md").symlink_to(tmp_path / "outside.md")
    project.commit()
    money()
    assert files(memory) == ours


def test_a_later_file_counts_unless_the_user_left_it_out(memory, project, money, run):
    run("init")
    project.write("api/AGENTS.md", "Use `round_to_cents()`.\n")
    money()
    assert files(memory) == ["AGENTS.md", "api/AGENTS.md"]
    project.write(CONFIG, "include = []")
    assert files(memory) == ["api/AGENTS.md"]
    project.write(CONFIG, 'include = ["AGENTS.md"]\nexclude = ["api/**"]')
    assert files(memory) == ["AGENTS.md"]


def test_a_removed_include_stays_removed_when_the_project_moves(cairn, project, money, run):
    run("init")
    money()
    project.write(CONFIG, "include = []")
    moved = str(project.path.rename(project.path.with_name("moved")))
    cairn.project.move(old=project.root, new=moved)
    assert cairn.memory.check(root=moved)["mentions"] == []
    cairn.memory.unwatch(root=moved)
    os.rename(moved, project.root)


def test_the_staged_change_is_judged_as_staged(project, money, run):
    money()
    assert run("check", "--staged").stdout == ""
    project.git("add", "--all")
    project.write("src/money.py", MONEY)
    assert "AGENTS.md:1: warning: round_to_cents renamed" in run("check", "--staged").stdout


def test_check_writes_nothing_and_fix_only_the_mentions(project, money, run):
    text = "\ufeff`docs/tox.ini.rst` and `tox.ini`  \r\n😀 [`a`](src/money.py#L1), `round_to_cents`"
    note = project.write("AGENTS.md", text)
    project.write("docs/tox.ini.rst", "About it")
    project.write("tox.ini", "[tox]")
    project.commit()
    money()
    project.commit()
    project.git("mv", "tox.ini", "tox.toml")
    project.git("mv", "src", "lib")
    project.commit()
    assert "1 instruction file, 3 warnings." in run("check").stderr
    assert project.git("status", "--porcelain", "--ignored") == ""
    assert "+😀 [`a`](lib/money.py#L1), `to_cents`" in run("check", "--fix").stdout
    fixed = text.replace("`tox.ini`", "`tox.toml`").replace("src/", "lib/").replace("round_", "")
    assert note.read_bytes() == fixed.encode()
    assert json.loads(run("check", "--json").stdout)["mentions"] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_fix_keeps_the_encoding_and_line_ends(project, money, run, encoding, end):
    text = f"# Café{end}{end}“Use” `round_to_cents()`.{end}"
    (note := project.path / "AGENTS.md").write_bytes(text.encode(encoding))
    project.commit()
    money()
    run("check", "--fix")
    assert note.read_bytes() == text.replace("round_", "").encode(encoding)


@pytest.fixture
def agent(cairn, project):
    def new(name="codex"):
        event = {"agent": name, "conversation": str(uuid.uuid4()), "cwd": project.root}

        def send(moment, **fields):
            fields["call_id"] = str(uuid.uuid4())
            return cairn.hooks.handle(moment=moment, **event, **fields)["context"] or ""

        return send

    return new


def test_an_edit_is_told_once_for_a_project_without_a_memory(project, money, agent, run):
    send = agent()
    assert send("start") == ""
    money()
    edit = {"tool": "Edit", "input": {"file_path": f"{project.root}/src/money.py"}}
    told = wait_until(lambda: send("after_tool", **edit))
    assert 'AGENTS.md:1\n  "round_to_cents renamed to to_cents"' in told
    assert send("after_tool", **edit) == agent()("start") == ""
    assert project.git("status", "--porcelain", "--ignored") == "M src/money.py"


def test_each_conversation_is_warned_of_the_files_that_its_agent_loads(project, money, agent, run):
    project.write("GEMINI.md", "Use `round_to_cents()`.\n")
    project.commit()
    money()
    project.commit()
    run("init")
    assert "GEMINI.md:1" in run("brief").stdout
    for send in (agent(), agent()):
        told = send("start")
        assert "AGENTS.md:1" in told and "GEMINI.md:1" not in told
        assert "AGENTS.md:1" not in send("prompt", prompt="Hello")


def test_a_setting_turns_it_off(cairn, money, agent):
    money()
    cairn.settings.set(key="hooks.mentions", value=False)
    try:
        assert agent()("after_tool", tool="Bash", input={"command": "make"}) == ""
    finally:
        cairn.settings.delete(key="hooks.mentions")
    assert wait_until(lambda: agent()("start"))


@pytest.mark.parametrize(
    "text",
    [
        "## Status\n\nSuperseded by [b](b.md)\n\n## Decision\n\nGo.",
        "## Status\n\nSuperseded by the new plan\n\n## 2. Decision\n\nGo.",
        "## Status\n\n- Status: Superseded by ADR-3\n\n## Decision\n\nGo.",
        "- Status:\n  Superseded by ADR-3\n\n## Decision\n\nGo.",
        "## Decision\n\nGo.\n\n- Status: Superseded by ADR-3",
    ],
)
def test_a_decision_is_superseded_outside_an_adr_folder_too(text):
    note = parse_record(f"# A\n\n{text}", "a", "notes/a.md")
    assert (note.is_adr, note.status) == (True, "superseded")
