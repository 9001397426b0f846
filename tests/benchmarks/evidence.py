"""Evidence: real history replayed, and the cost of verdicts."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

from benchmarks.rig import cpu_seconds, median, milliseconds, running_daemon, scratch
from cairn_client.errors import InvalidParams
from support.project import Project

SOURCES_PER_RECORD = 100
FRESH, STALE = ("unchanged", "moved"), ("changed", "missing")
# Percentages, by symbol and by lines.
TARGETS = {
    "uncitable": (0.5, 0.5),
    "wrong span": (1, None),
    "false fresh": (0.3, 1),
    "false stale": (1.5, 1.5),
    "moved to the wrong place": (None, None),
    "unverifiable": (None, None),
}


def measure(report):
    """CASES names a case file or a folder of them, and CLONES a folder of their repositories.

    A file has `repo` (`owner/name`), the commits `a` and `b`, and `cases`. A case has `path`,
    `symbol`, its lines at `a` (`first`, `last`, `name_line`), and a `truth` of `same`, `cosmetic`,
    `changed` or `gone`. It may have `at_b` (`path`, `first`, `last`), and `unclear_name` to be
    scored by lines only, as overloads and constructors are.
    """
    if cases := os.environ.get("CASES"):
        files = sorted(Path(cases).glob("*.json")) or [Path(cases)]
        replay(report, files, Path(os.environ.get("CLONES") or "."))
    else:
        costs(report)


class Tally:
    def __init__(self):
        self.tried, self.faults = Counter(), Counter()

    def count(self, kind, is_fault, *details):
        self.tried[kind] += 1
        self.faults[kind] += is_fault
        if is_fault:
            print(" ", ", ".join(kind), *details, sep=" | ")


def replay(report, files, clones):
    tally = Tally()
    with running_daemon() as daemon:
        memory = daemon.client(timeout=600).memory
        for file in files:
            with scratch() as folder:
                span = json.loads(file.read_text("utf-8"))
                print(f"{span['repo']}: {len(span['cases'])} cases", flush=True)
                _replay_span(memory, span, clone_of(span["repo"], clones), folder, tally)
    for history in ("full", "shallow"):
        for measured, targets in TARGETS.items():
            for form, target in zip(("symbol", "lines"), targets, strict=True):
                if tried := tally.tried[kind := (measured, form, history)]:
                    faults = tally.faults[kind]
                    what = f"{measured}, by {form}, {history} ({faults}/{tried})"
                    report.figure(what, 100 * faults / tried, "%", at_most=target)


def clone_of(repository, clones):
    owner, name = repository.split("/")
    for place in (name, repository, f"{owner}+{name}/repo", f"{owner}+{name}", f"{name}.git"):
        if (clones / place).is_dir():
            return (clones / place).resolve()
    raise SystemExit(f"there is no clone of {repository} in {clones}; set CLONES")


def _replay_span(memory, span, clone, folder, tally):
    subprocess.run(["git", "clone", "-q", "--shared", "-n", clone, folder / "full"], check=True)
    project = Project(folder / "full")
    project.git("checkout", "--force", span["a"])
    cited = _cite(memory, project, span["cases"], tally)
    memory.unwatch(root=project.root)
    project.git("checkout", "--force", span["b"])
    _judge(memory, project, cited, "full", tally)
    # The same files and records with no history, as CI and a squash merge leave them.
    (project.path / ".git").rename(folder / "history")
    project.git("init")
    project.git("add", "--force", ".")
    project.commit()
    _judge(memory, project, cited, "shallow", tally)


def _cite(memory, project, cases, tally):
    """By record and source id: the form of the citation, and its case."""
    wanted = [("lines", case, f"{case['path']}:{case['first']}-{case['last']}") for case in cases]
    wanted += [
        ("symbol", case, f"{case['path']}::{case['symbol']}")
        for case in cases
        if not case.get("unclear_name")
    ]
    batches = [
        wanted[at : at + SOURCES_PER_RECORD] for at in range(0, len(wanted), SOURCES_PER_RECORD)
    ]
    cited = {}
    while batches:
        batch, name = batches.pop(), f"record-{len(cited)}"
        try:
            sources = [reference for _, _, reference in batch]
            record = memory.create(root=project.root, id=name, title=name, sources=sources)
        except InvalidParams as refusal:
            if len(batch) == 1:
                tally.count(("uncitable", batch[0][0], "full"), True, refusal)
            else:
                batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
            continue
        sources = memory.get(root=project.root, id=record["id"])["sources"]
        for (form, case, reference), source in zip(batch, sources, strict=True):
            cited[name, source["id"]] = form, case
            tally.count(("uncitable", form, "full"), False)
            if form == "symbol":
                first, last = source["check"]["first_line"], source["check"]["last_line"]
                is_right = case["first"] - 3 <= first <= case["name_line"] and last == case["last"]
                truth = f"{first}-{last}, not {case['first']}-{case['last']}"
                tally.count(("wrong span", form, "full"), not is_right, reference, truth)
    return cited


def _judge(memory, project, cited, history, tally):
    findings = memory.check(root=project.root)["evidence"]
    memory.unwatch(root=project.root)
    checks = {(each["record_id"], each["source_id"]): each["check"] for each in findings}
    for key, (form, case) in cited.items():
        check = checks.get(key, {"state": "unchanged"})
        state, later = check["state"], case.get("at_b")
        said = f"{state} {check.get('now') or check.get('reason') or ''}"
        details = f"{case['path']}:{case['first']}-{case['last']}", case["symbol"], said, later
        tally.count(("unverifiable", form, history), state == "unverifiable", *details)
        if case["truth"] in ("changed", "gone"):
            tally.count(("false fresh", form, history), state in FRESH, *details)
            continue
        tally.count(("false stale", form, history), state in STALE, *details)
        if state == "moved" and later:
            overlaps = check["first_line"] <= later["last"] and later["first"] <= check["last_line"]
            is_right = overlaps and check["file"].endswith(f"/{later['path']}")
            tally.count(("moved to the wrong place", form, history), not is_right, *details)


def costs(report):
    with running_daemon() as daemon, scratch() as folder:
        memory, project = daemon.client(timeout=600).memory, Project.create(folder / "project")
        for number in range(1000):
            steps = (f"def step_{n}(x):\n    return x * {n} + {number}\n\n" for n in range(20))
            project.write(f"old/part{number}/index.py", "".join(steps))
        project.write("long.py", "".join(f"def f{n}(x):\n    return {n}\n" for n in range(2000)))
        project.commit()
        forms = ("::step_3", ":10-11")
        sources = [f"old/part{n * 5}/index.py{forms[n % 2]}" for n in range(200)]
        for at in (0, 100):
            memory.create(root=project.root, title=f"From {at}", sources=sources[at : at + 100])

        def first_check():
            """Each in a new daemon, which has parsed nothing yet."""
            with running_daemon() as fresh:
                methods = fresh.client(timeout=600).memory
                methods.sync(root=project.root)
                return milliseconds(methods.check, root=project.root)

        before = median([first_check() for _ in range(3)])
        project.git("mv", "old", "new")
        after = median([first_check() for _ in range(3)])
        report.figure("first check of 200 sources", before, "ms")
        report.figure("the same after 1,000 files were renamed", after / before, "times", at_most=3)
        for count in (1, 10, 100):
            began = cpu_seconds(daemon)
            symbols = [f"long.py::f{n}" for n in range(count)]
            memory.create(root=project.root, title=f"Of {count}", sources=symbols)
            used = (cpu_seconds(daemon) - began) * 1000
            report.figure(f"remember {count} symbols of a 4,000-line file", used, "ms CPU")
