"""Any history of file operations ends in the same index as a rebuild."""

import shutil
import sqlite3
from contextlib import closing, suppress

import anyio
from hypothesis import given, settings
from hypothesis import strategies as st

from cairnd.memory import files
from cairnd.memory.layout import is_in_records
from cairnd.memory.watching.tracker import ChangeTracker
from cairnd.watching.service import Watcher
from support.records import record

FOLDERS = st.sampled_from(["", "x/", "x/y/", "z/", ".hidden/", "../../docs/", "../../docs/x/"])
FILES = st.builds("{}{}".format, FOLDERS, st.sampled_from(["a.md", "b.md", "a.markdown", "c.txt"]))
PATHS = FILES | st.sampled_from(["x", "x/y", "z", ".", "../../docs", "../../docs/x"])
IDS = st.sampled_from(["one", "two", "a"])
CONTENTS = st.one_of(
    st.builds(
        lambda own, verb, other: record(own, ("a.py:1", "N/A"), relations=[f"{verb} {other}"]),
        IDS,
        st.sampled_from(["supersedes", "supports"]),
        IDS,
    ),
    st.sampled_from(["apples", "# Pears\n\napples", "", "---\nid: [\n---\napples", "\0\1"]),
)
CONFIGS = st.sampled_from(["", 'include = ["docs/**"]', 'exclude = ["x/"]', "include = ["])
IGNORE_FILES = st.sampled_from(["../../docs/.gitignore", "../../docs/x/.gitignore"])
STEPS = st.one_of(
    st.tuples(st.just("write"), FILES, CONTENTS),
    st.tuples(st.just("write"), FILES, CONTENTS),
    st.tuples(st.just("write"), st.just("../cairn.toml"), CONFIGS),
    st.tuples(st.just("write"), IGNORE_FILES, st.sampled_from(["", "*", "x/", "a.md"])),
    st.tuples(st.sampled_from(["move", "link"]), PATHS, PATHS),
    st.tuples(st.just("delete"), PATHS, st.none()),
)
HISTORIES = st.lists(st.lists(STEPS, min_size=1, max_size=4), min_size=2, max_size=8)


def carry_out(records, action, name, argument):
    path = records / name
    with suppress(OSError):  # Such as a folder moved into itself.
        records.mkdir(parents=True, exist_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        if action == "write":
            path.write_text(argument)
        elif action == "move":
            path.replace(records / argument)
        elif action == "link":
            path.symlink_to(records / argument)
        elif path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def index_of(daemon, root):
    """Every row and every term, with paths in place of row ids, and no times."""
    with closing(sqlite3.connect(f"file:{daemon.places.database}?mode=ro", uri=True)) as db:
        [(own,)] = db.execute("SELECT id FROM checkouts WHERE root = ?", [root])
        db.execute(
            f"CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, memory_terms_{own}, instance)"
        )
        columns = {
            "memory_files o ON o.id": "content_hash, record_id, declared_id, kind, status, words",
            "memory_contents o ON file_id": "words, parts, passages, claims, retrievals, detail",
            "memory_relations o ON file_id": "record_id, relation_id, predicate, target, line",
            "memory_citations o ON file_id": "cited_path",
            "memory_problems o ON file_id": "ordinal, line, reason",
            "terms o ON doc": "term, col, offset",
        }
        rows = [
            db.execute(
                f"SELECT f.path, o.{names.replace(', ', ', o.')} FROM memory_files f"
                f" JOIN {joined} = f.id WHERE f.checkout_id = {own}"
            ).fetchall()
            for joined, names in columns.items()
        ]
        totals = "SELECT records, words, (SELECT count(*) FROM terms) FROM memory_checkouts"
        rows.append(db.execute(f"{totals} WHERE checkout_id = {own}").fetchall())
        return [sorted(map(repr, table)) for table in rows]


@settings(max_examples=80)
@given(history=HISTORIES)
def test_any_history_ends_as_a_rebuild_would(shared_daemon, project, memory, history):
    for folder in (".agent-memory", "docs"):
        carry_out(project.path, "delete", folder, None)
    project.write(".agent-memory/cairn.toml", 'include = ["docs/**"]')
    for steps in history:
        for step in steps:
            carry_out(project.records, *step)
        assert memory.search(query="apples")["index"]["complete"]
    followed = index_of(shared_daemon, project.root)
    memory.sync(rebuild=True)
    assert followed == index_of(shared_daemon, project.root)


@given(history=HISTORIES)
@settings(max_examples=30)
def test_without_inotify_or_any_hint_a_hook_sees_every_record(project, monkeypatch, history):
    def records(tracker, near):
        tracker.has_changes(near)
        scan, _ = anyio.run(tracker.look)
        return {k: v for k, v in (scan.files | scan.second_names).items() if is_in_records(k)}

    monkeypatch.setenv("CAIRN_TEST_NO_INOTIFY", "1")
    monkeypatch.setattr(files, "_TICK_NS", 0)  # Or a new cairn.toml makes every look a sweep.
    for folder in (".agent-memory", "docs"):
        carry_out(project.path, "delete", folder, None)
    project.write(".agent-memory/cairn.toml", 'include = ["docs/**"]')
    hooked, swept = (ChangeTracker(Watcher(), project.root) for _ in range(2))
    for steps in history:
        for step in steps:
            carry_out(project.records, *step)
        assert records(hooked, near=[]) == records(swept, near=None)
