"""The hot paths use indexes, so a save and a search cost the same in a large checkout."""

import re
import subprocess
import sys
from contextlib import closing

import pytest

from cairnd.memory.answers.search import MemorySearch, draft_answer
from cairnd.memory.index import store
from cairnd.memory.index.entries import Job, read_entry
from cairnd.memory.index.reads import Index
from cairnd.memory.index.schema import add_checkout, drop_checkout, prepare_index
from cairnd.memory.index.store import store_entries
from cairnd.memory.layout import RECORDS
from cairnd.storage.connection import open_writer
from support.costs import cost_of
from support.records import record


@pytest.fixture
def db(tmp_path):
    with closing(open_writer(tmp_path / "index.db")) as tx:
        tx.execute("BEGIN")
        prepare_index(tx)
        add_checkout(tx, 1)
        yield tx


def save(db, project, numbers, title="Hay"):
    entries = []
    for number in numbers:
        relations = [f"supersedes r{number - 1}"] if number % 2 else []
        project.record(f"{number}.md", record(f"r{number}", title=title, relations=relations))
        entries.append(read_entry(project.root, Job(f"{RECORDS}/{number}.md", None)))
    store_entries(db, 1, entries)


def save_and_search(db, project):
    save(db, project, [4], title="Needle")
    question = MemorySearch(root=project.root, query="needle", kind="fact")
    assert len(draft_answer(question, Index(db, 1, project.root)).records) == 2


def cost(db, project):
    return cost_of(db, lambda: save_and_search(db, project))


def test_twenty_times_the_records_cost_no_more(db, project):
    save(db, project, range(50))
    few = cost(db, project).instructions
    save(db, project, range(50, 1000))
    assert cost(db, project).instructions < 1.5 * few


def test_no_statement_scans_a_table_of_the_index(db, project):
    save(db, project, range(50))
    steps = cost(db, project).steps
    scans = {step for step in steps if step.startswith("SCAN") and "VIRTUAL TABLE" not in step}
    assert len(steps) > 30
    # `later` is the chain of one record's successors.
    assert {scan for scan in scans if not re.search("subquery|CONSTANT|later", scan)} == set()


def test_rows_that_a_rebuild_has_yet_to_purge_are_not_found_by_id(db, project):
    save(db, project, [2])
    drop_checkout(db, 1)
    question = MemorySearch(root=project.root, query="r2")
    assert draft_answer(question, Index(db, 1, project.root)).records == []


def test_saves_between_merge_steps_never_outgrow_the_term_index(db, project, monkeypatch):
    """FTS5 calls its own index corrupt once it has 2,000 levels."""
    monkeypatch.setattr(store, "MERGED_PAGES_AT_ONCE", 1)
    save(db, project, range(300))
    entry = read_entry(project.root, Job(f"{RECORDS}/4.md", None))
    for _ in range(2100):
        store_entries(db, 1, [entry])
        store.merge_some_terms(db, 1)
    db.commit()
    with closing(open_writer(project.path.parent / "index.db")) as fresh:
        assert fresh.value("SELECT count(*) FROM memory_terms_1('hay')") == 300


def test_the_search_command_imports_no_slow_module(shared_daemon, project):
    project.record("a.md", record("a", title="Needle"))
    script = """
import argparse, sys
# On Python 3.14 any parser imports dataclasses, for its colours.
argparse.ArgumentParser(formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80))
before = set(sys.modules)
from cairn_client.cli import main
assert main() == 0
print(*sys.modules.keys() - before)
"""
    command = [sys.executable, "-c", script, "search", "needle", "--root", project.root]
    shown = subprocess.check_output(command, env=shared_daemon.environment, text=True, timeout=60)
    assert "Needle" in shown
    slow = {"pathlib", "shutil", "subprocess", "dataclasses", "datetime", "textwrap"}
    assert slow.isdisjoint(shown.split())
