"""The record format, and files as people really write them."""

import codecs
import ctypes
import os
import re
from functools import partial

import pytest

from cairnd.memory.records.parse import parse_record, read_text
from cairnd.memory.records.record import Unreadable
from support.records import FULL, TOKEN, line_of, record


def meaning(memory, name="decision-retry"):
    """All that was read from a record, without where it stands in the file."""
    found = memory.get(id=name)
    for key in ("path", "file", "indexed_at", "content_hash", "body", "body_line"):
        del found[key]
    for item in found["claims"] + found["sources"]:
        del item["line"]
    return found


def found_by(memory, query):
    return memory.search(query=query)["record_ids"]


def test_a_full_record_is_read_whole(memory, project):
    file = project.record("net/retry.md", FULL)
    before = file.stat()
    found = meaning(memory)
    own = {"record_id": "decision-retry"}
    assert found["problems"] == []
    assert [found[key] for key in ("title", "kind", "status", "confidence", "tags")] == [
        *("Retries back off exponentially", "decision", "active", 90, ["http", "retries"])
    ]
    assert (found["created"], found["updated"]) == ("2026-03-01", "2026-03-04")
    assert found["claims"][0].pop("change")["source_id"] == "source-1"
    assert found["claims"][0] == own | {
        "quotes": [],
        "overruled": None,
        "impact": "touched",
        "ordinal": 1,
        "classification": "Fact",
        "text": "The delay doubles on each attempt, up to 30 s.",
        "confidence": 95,
        "primary_source_id": "source-1",
        "retrieval_id": None,
    }
    assert [claim["retrieval_id"] for claim in found["claims"]] == [None, "lookup-1"]
    del found["sources"][0]["check"]
    assert found["sources"][0] == own | {
        "id": "source-1",
        "type": "repository",
        "reference": "src/net/retry.py:12-30",
        "retrieved_at": "2026-03-01",
        "freshness": "current",
        "revision": "9fceb02",
        "content_hash": None,
        "fingerprint": None,
        "context": None,
        "execution": {
            "command": "N/A",
            "cwd": "N/A",
            "inputs": "Python 3.12",
            "exit_status": 0,
            "result": "read the function",
        },
    }
    assert found["retrievals"][0] == own | {
        "id": "lookup-1",
        "mode": "full-text",
        "query": "retry delay",
        "retrieved_at": "2026-03-01T10:02:00Z",
        "record_ids": ["decision-fixed-delay"],
        "relation_ids": [],
        "freshness": "current",
        "limitations": "none known",
    }
    assert memory.get(id="records/net/retry.md")["id"] == memory.get(id=str(file))["id"]
    assert file.stat().st_ctime_ns == before.st_ctime_ns


def with_(old, new):
    assert old in FULL
    return FULL.replace(old, new)


SAME_AS_CLEAN = {
    "BOM": codecs.BOM_UTF8 + FULL.encode(),
    "CRLF": with_("\n", "\r\n"),
    "CR": with_("\n", "\r"),
    "UTF-16": with_("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": codecs.BOM_UTF16_BE + FULL.encode("utf-16-be"),
    "UTF-16 without a mark": FULL.encode("utf-16-le"),
    "UTF-32": FULL.encode("utf-32"),
    "blank lines first": "\n  \n" + FULL,
    "trailing spaces": with_("\n", "  \n"),
    "no last line end": FULL.rstrip(),
    "keys in capitals": re.sub(r"(?m)^[ -]*\w+:", lambda key: key[0].upper(), FULL),
    "enums in capitals": re.sub(r": (decision |active|repos|full-)", lambda e: e[0].upper(), FULL),
    "headings in capitals": re.sub(r"## .*|\*\*\w+", lambda heading: heading[0].upper(), FULL),
    "tags with commas": with_("[http, retries]", "http, retries"),
    "tags in a block": with_("[http, retries]", "\n- http\n- retries"),
    "per cent": with_("confidence: 90", "confidence: 90%").replace("95)", "95%)"),
    "slashes": with_("created: 2026-03-01", "created: 2026/03/01"),
    "day first": with_("created: 2026-03-01", "created: 1 March 2026"),
    "month first": with_("created: 2026-03-01", "created: Mar 1st, 2026"),
    "no-break spaces": re.sub(r"(?m)(^#+|^-|\*:|Scope|primary) ", "\\1\xa0", FULL),
    "star bullets": with_("- **", "* **"),
    "numbered claims": with_("- **Fact", "1. **Fact").replace("- **Inf", "2. **Inf"),
    "colon in the bold": with_("**:", ":**"),
    "wrapped claim": with_("up to 30 s. (primary ", "up to\n  30 s. (primary\n  "),
    "lazy wrap": with_(" (primary", "\n(primary"),
    "bare citation with commas": with_("`", "").replace(";", ","),
    "full stop after the citation": with_("95)", "95)."),
    "a remark under a claim": with_("95)\n", "95)\n  - measured twice\n"),
    "underlined title": with_(
        "# Retries back off exponentially", "Retries back off exponentially\n==="
    ),
    "unknown keys": with_("kind:", "owner: {team: net}\nkind:"),
    "fenced claim": with_("60)\n", "60)\n\n```md\n# Other\n- **Fact**: fenced\n```\n"),
    "fence in an item": with_("60)\n", "60)\n  - ~~~\n    - **Fact**: fenced\n    ~~~\n"),
    "fenced heading first": with_("---\n\n# R", "---\n````\n```\n# Other\n````\n# R"),
    "commented claim": with_("60)\n", "60)\n<!--\n- **Fact**: old\n-->\n"),
}


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_file_as_people_save_it_means_the_same(memory, project, content):
    project.record("retry.md", FULL)
    clean = meaning(memory)
    project.record("retry.md", content)
    assert meaning(memory) == clean


@pytest.mark.parametrize(
    "title",
    [
        "Auth: use JWT",
        "[WIP] Use JWT",
        '"Fast" paths',
        "`cairn`: why",
        "@scope/name",
        "**New** way",
    ],
)
def test_prose_that_yaml_refuses_is_read_as_text(title):
    found = parse_record(with_("kind:", f"title: {title}\nkind:"), "name")
    assert (found.title, found.problems) == (title, [])


def test_words_after_a_citation_are_not_lost():
    found = parse_record(with_("95)", "95) See also (the log)"), "name")
    assert found.claims[0]["text"].endswith("See also (the log)")


def test_scalars_stay_as_they_were_typed(memory, project):
    text = with_("decision-retry", "0123").replace("9fceb02", "1e10234")
    project.record("a.md", text.replace("[http, retries]", "[no, 3.10]"))
    found = memory.get(id="0123")
    assert (found["tags"], found["sources"][0]["revision"]) == (["no", "3.10"], "1e10234")


NOTES = [
    ("plain.md", "Only zebra prose.", "plain", "plain"),
    ("sub/Loud.MD", "# Heading\nzebra", "sub/Loud", "Heading"),
    ("long.markdown", "## Second level\nzebra", "long", "Second level"),
    ("adr.md", "---\nid: ADR-7\nstatus: accepted\n---\n# Use zebra\n", "ADR-7", "Use zebra"),
    ("vault.md", "---\ntitle: Mine\naliases: [zebra]\nsources: [a book]\n---\n", "vault", "Mine"),
    ("k8s.md", "---\nkind: Deployment\nid: web\n---\nzebra", "web", "k8s"),
    ("rules.md", "---\n\nzebra between rules\n\n---\n", "rules", "rules"),
    ("fence.md", "```sh\n# zebra comment\n```\n", "fence", "fence"),
    ("badges.md", "# [Tool](t.html) [![zebra](b.svg)](ci) [![a][b]][c]\n", "badges", "Tool"),
]


@pytest.mark.parametrize(("name", "content", "record_id", "title"), NOTES)
def test_any_other_markdown_is_a_plain_note(memory, project, name, content, record_id, title):
    project.record(name, content)
    packet = memory.search(query="zebra")
    [note] = packet["candidate_records"]
    assert (note["id"], note["title"], note["kind"]) == (record_id, title, "note")
    assert (packet["failures"], packet["primary_sources"], note["evidence"]) == ([], [], None)


BROKEN = [
    ("created: 2026-03-01", "created: 03/04/2026", "`created` is not a clear date: '03/04/2026'"),
    ("updated: 2026-03-04", "updated: 2026-02-30", "`updated` is not a clear date"),
    ("kind: decision ", "kind: musing ", "unknown kind 'musing'"),
    ("status: active", "status: [a, b]", "`status` is a list or a mapping"),
    ("confidence: 90", "confidence: 0.9", "`confidence` is '0.9'"),
    ("type: repository", "type: book", "unknown type 'book'"),
    ("cwd: N/A", "cwd:", "has no `cwd`"),
    ("`source-1`; retrieval: `none`", "`s9`; retrieval: `none`", "unknown source 's9'"),
    ("`lookup-1`", "`lookup-9`", "unknown retrieval 'lookup-9'"),
    ("confidence: 95", "confidence: high", "no confidence"),
    ("**Fact**", "**Hunch**", "not a Fact, Summary or Inference"),
    ("tags: [http, retries]", "tags: [http, retries", "not valid YAML"),
    ("status: active", 'status: "active', "not valid YAML"),
    ("    freshness: current\n    rev", "\tfreshness: current\n    rev", "not valid YAML"),
    ("gRPC", "gRPC\0", "NUL character"),
    ("status: active", "status: \x07active", "control characters"),
]


@pytest.mark.parametrize(("good", "bad", "cause"), BROKEN)
def test_a_broken_record_is_named_and_hides_nothing(memory, project, good, bad, cause):
    project.record("broken.md", with_(good, bad))
    project.record("sound.md", record("sound"))
    packet = memory.search(query="sound")
    [failure] = packet["failures"]
    assert (failure["path"], failure["line"]) == ("records/broken.md", line_of(FULL, good))
    assert cause in failure["reason"] and failure["fix"]
    assert packet["record_ids"] == ["sound"]
    [broken] = memory.search(query="doubles")["candidate_records"]
    assert (broken["id"], broken["problems"]) == ("decision-retry", [failure])
    assert len(memory.get(id="decision-retry")["claims"]) == 2


def test_a_record_cut_short_is_faulted_on_its_last_line():
    text = FULL[: FULL.index("retries]")]
    assert max(problem.line for problem in parse_record(text, "a").problems) == line_of(
        FULL, "tags"
    )


def test_sizes_that_would_multiply_are_capped():
    long_id = parse_record(record("a" * 501), "name")
    assert (long_id.id, long_id.problems[0].reason) == ("name", "the id is over 500 characters")
    directives = "".join(f"%TAG !a{number}! b\n" for number in range(101))
    assert "directives" in parse_record(f"---\nid: a\n{directives}---\n", "name").problems[0].reason


def test_text_in_broken_front_matter_is_still_searched(memory, project):
    project.record("a.md", with_("[http, retries]", "[http, zebra"))
    project.record("b.md", "---\nid: open\nabout: okapi\n\n# Never closed\n")
    assert (found_by(memory, "zebra"), found_by(memory, "okapi")) == (["decision-retry"], ["open"])
    assert [p["reason"] for p in memory.get(id="open")["problems"]] == [
        "the front matter is not closed"
    ]


def test_windows_1252_is_read_and_reported(memory, project):
    project.record("old.md", FULL.encode("cp1252"))
    packet = memory.search(query="café")
    assert "café" in packet["claims"][1]["text"]
    [failure] = packet["failures"]
    assert (failure["line"], "Windows-1252" in failure["reason"]) == (line_of(FULL, "café"), True)


def test_a_pasted_windows_1252_character_leaves_the_utf_8_around_it_right():
    text, problem = read_text("café →\nit".encode() + b"\x92s")
    assert (text, problem.line) == ("café →\nit’s", 2)


def test_shared_ids_and_missing_targets_leave_all_searchable(memory, project):
    project.record("b.md", record("twin", title="Second zebra", relations=["supports nobody"]))
    project.record("a.md", record("twin", title="First zebra", relations=["supports nobody"]))
    assert len(found_by(memory, "zebra")) == 2
    assert memory.get(id="twin")["title"] == "First zebra"
    for name in ("records/a.md", "records/b.md"):
        reasons = " ".join(problem["reason"] for problem in memory.get(id=name)["problems"])
        for cause in ("duplicate record id", "duplicate relation id", "missing record 'nobody'"):
            assert cause in reasons
    (project.records / "a.md").unlink()
    project.record("nobody.md", record("nobody"))
    assert (memory.get(id="twin")["title"], memory.check()["problems"]) == ("Second zebra", [])


def test_what_cannot_be_read_is_skipped_and_named(memory, project, tmp_path):
    project.record("sound.md", "zebra")
    project.record("huge.md", b"zebra " * 700_000)
    levels = (f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]" for n in range(9))
    project.record("bomb.md", "\n".join(["---", "a0: &a0 zebra", *levels, "---"]))
    project.record("image.md", b"\x89PNG\r\n\x1a\n\0\0\0\rzebra" + bytes(range(256)))
    os.mkfifo(project.records / "pipe.md")
    (tmp_path / "outside.md").write_text("zebra")
    (project.records / "out.md").symlink_to(tmp_path / "outside.md")
    (project.records / "away").symlink_to(tmp_path)
    (project.records / "self.md").symlink_to("self.md")
    (project.records / "round").symlink_to(".")
    packet = memory.search(query="zebra")
    assert packet["record_ids"] == ["sound"]
    reasons = {failure["path"]: failure["reason"] for failure in packet["failures"]}
    causes = {"huge.md": "4 MiB", "bomb.md": "alias bomb", "image.md": "binary", "pipe.md": "FIFO"}
    causes |= {"out.md": "out of", "away": "out of", "self.md": "loop", "round": "loop"}
    assert reasons.keys() == {f"records/{name}" for name in causes}
    assert all(cause in reasons[f"records/{name}"] for name, cause in causes.items())


@pytest.mark.parametrize("data", [b"\0\1\2", b"\0\1\0\2", b"a\0b", bytes(100), b"\1\0" * 100])
def test_a_small_binary_file_is_not_taken_for_utf_16(data):
    with pytest.raises(Unreadable, match="binary"):
        read_text(data)


def test_a_name_that_is_not_utf_8_is_named(memory, project):
    project.record("sound.md", "zebra")
    try:
        project.record(os.fsdecode(b"caf\xe9.md"), "zebra")
    except OSError:
        pytest.skip("this file system refuses such names")
    packet = memory.search(query="zebra")
    assert packet["record_ids"] == ["sound"]
    assert [failure["path"] for failure in packet["failures"]] == ["records/caf\\xe9.md"]


def obey_permissions():
    """Root reads any file, unless it gives up CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH."""
    drop_capability = 24
    for capability in (1, 2) if os.geteuid() == 0 else ():
        ctypes.CDLL(None).prctl(drop_capability, capability, 0, 0, 0)


@pytest.mark.parametrize("locked", ["sub/locked.md", "sub"])
def test_what_is_unreadable_is_named_until_it_can_be_read(stopped_daemon, project, locked):
    project.record("sub/locked.md", "zebra")
    (project.records / locked).chmod(0)
    stopped_daemon.start(preexec_fn=obey_permissions)
    search = partial(stopped_daemon.client().memory.search, root=project.root, query="zebra")
    [failure] = search()["failures"]
    assert failure["path"] == f"records/{locked}"
    assert "Permission denied" in failure["reason"]
    (project.records / locked).chmod(0o700)
    assert (search()["record_ids"], search()["failures"]) == (["sub/locked"], [])


def test_editor_leftovers_and_dot_folders_are_ignored(memory, project):
    for name in (
        "a.md",
        "a.md~",
        ".a.md.swp",
        "#a.md#",
        "~$a.md",
        "._a.md",
        ".trash/a.md",
        "a.txt",
    ):
        project.record(name, "zebra")
    (project.records / ".#a.md").symlink_to("someone@host.1234")
    packet = memory.search(query="zebra")
    assert (packet["record_ids"], packet["failures"]) == (["a"], [])


def test_a_secret_in_a_record_is_masked_everywhere(memory, project):
    project.record("a.md", with_("Python 3.12", TOKEN).replace("30 s.", f"30 s. {TOKEN}"))
    found = memory.get(id="decision-retry")
    assert (found["redactions"], found["problems"]) == (2, [])
    assert TOKEN not in str([found, memory.search(query="doubles")])


def test_records_are_listed_in_pages(memory, project):
    for name in "cab":
        project.record(f"{name}.md", record(name, status="disputed" if name == "b" else "active"))
    first = memory.list(limit=2)
    rest = memory.list(limit=2, cursor=first["next_cursor"])
    assert [item["id"] for item in first["items"] + rest["items"]] == ["a", "b", "c"]
    assert rest["next_cursor"] is None
    assert [item["id"] for item in memory.list(status="disputed")["items"]] == ["b"]
