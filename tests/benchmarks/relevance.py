"""Measures how often a relevant note is among the first results, through the socket.

The data file is a JSON list of checkouts. Each has `notes` (name to Markdown) and `questions`
(`query`, and the names of the `relevant` notes). If the questions have a `kind`, it measures
`confident` instead. After `make model`, everything is measured with the model too.
"""

import argparse
import json
import random
import re
import sqlite3
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.rig import running_daemon, scratch
from cairnd.text.query import STOP_WORDS
from support import model

UNRELATED = ("other", "real", "chatter")
CODE_NAME = re.compile(r"\b(?:[a-z][a-z0-9]*(?:_[a-z0-9]+)+|[A-Za-z][a-z]+(?:[A-Z][a-z]+)+)\b")
MOST_NAMES = 100


def with_cairn(client, checkout, **options):
    with scratch() as root:
        records = root / ".agent-memory" / "records"
        records.mkdir(parents=True)
        names = {f"records/{number:05}.md": name for number, name in enumerate(checkout["notes"])}
        for path, name in names.items():
            (records.parent / path).write_text(checkout["notes"][name], "utf-8")
        client.memory.sync(root=str(root), vectors=True)
        for question in checkout["questions"]:
            found = client.memory.search(root=str(root), query=question["query"], **options)
            assert found["meaning"] in ("used", "off"), found["omissions"]
            yield [names[record["path"]] for record in found["candidate_records"]]


def with_bare_fts5(checkout):
    """Any word, Porter stems, no stop words."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE notes USING fts5(name UNINDEXED, text, tokenize=porter)")
        db.executemany("INSERT INTO notes VALUES (?, ?)", checkout["notes"].items())
        for question in checkout["questions"]:
            words = re.findall(r"\w+", question["query"].lower())
            match = " OR ".join(f'"{word}"' for word in words if word not in STOP_WORDS) or '""'
            found = db.execute("SELECT name FROM notes(?) ORDER BY rank LIMIT 10", (match,))
            yield [name for (name,) in found]


def asking_for_names(checkout, template):
    """The checkout, with a question for each name from code that its notes hold."""
    holders = defaultdict(set)
    for note, text in checkout["notes"].items():
        for name in CODE_NAME.findall(text):
            holders[name].add(note)
    names = random.Random(0).sample(sorted(holders), min(MOST_NAMES, len(holders)))
    questions = [{"query": template.format(name), "relevant": holders[name]} for name in names]
    return checkout | {"questions": questions}


def answers(checkouts, search):
    return [pair for one in checkouts for pair in zip(search(one), one["questions"], strict=True)]


def report_hits(label, checkouts, search):
    ranks = [
        next((rank for rank, name in enumerate(found, 1) if name in question["relevant"]), None)
        for found, question in answers(checkouts, search)
    ]
    shares = {k: sum(bool(rank and rank <= k) for rank in ranks) / len(ranks) for k in (1, 5, 10)}
    figures = "  ".join(f"hit@{k} {share:.3f}" for k, share in shares.items())
    print(f"{label:<40} {figures}  ({len(ranks):,} questions)", flush=True)


def report_abstention(label, checkouts, search):
    pairs = answers(checkouts, partial(search, confident=True))
    right = [
        bool(found) and found[0] in one["relevant"]
        for found, one in pairs
        if one["kind"] == "answerable"
    ]
    answered = [bool(found) for found, one in pairs if one["kind"] in UNRELATED]
    print(
        f"{label:<40} recall {sum(right) / len(right):.3f} of {len(right):,};"
        f" {sum(answered) / len(answered):.2%} of {len(answered):,} unrelated prompts answered"
    )


def report(label, checkouts, search):
    if "kind" in checkouts[0]["questions"][0]:
        report_abstention(label, checkouts, search)
        return
    report_hits(label, checkouts, search)
    for what, template in [("code names", "{}"), ("names in a question", "Where is {} used?")]:
        by_name = [asking_for_names(checkout, template) for checkout in checkouts]
        if any(checkout["questions"] for checkout in by_name):
            report_hits(f"{label}, {what}", by_name, search)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    checkouts = json.loads(parser.parse_args().data.read_text("utf-8"))
    if "kind" not in checkouts[0]["questions"][0]:
        report_hits("bare FTS5", checkouts, with_bare_fts5)
    with running_daemon() as daemon:
        search = partial(with_cairn, daemon.client(timeout=None))
        report("By words", checkouts, search)
        if not model.FOLDER.is_dir():
            print(f"With the model: not measured, as {model.ABSENT}")
            return
        model.turn_on(daemon)
        report("With the model", checkouts, search)


if __name__ == "__main__":
    main()
