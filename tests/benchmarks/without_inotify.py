"""Hooks without inotify, as on macOS: `**/AGENTS.md` among 20,000 files, beside a plain include."""

import os
from itertools import chain
from unittest.mock import patch

from benchmarks.corpus import MODULES, Corpus
from benchmarks.hooks import Agent
from benchmarks.rig import median, running_daemon, scratch

FILES = 20_000
FILES_PER_FOLDER = 10
RECORDS = 200
TURNS = 20
INCLUDES = ("**/AGENTS.md", "AGENTS.md")


def measure(report):
    no_inotify = patch.dict(os.environ, CAIRN_TEST_NO_INOTIFY="1")
    with no_inotify, scratch() as folder, running_daemon() as daemon:
        corpora = [_checkout(folder / str(n), include) for n, include in enumerate(INCLUDES)]
        agents = [Agent(daemon, corpus.root, 1) for corpus in corpora]
        for agent in agents:
            assert daemon.client().memory.sync(root=agent.root)["records"] == RECORDS + 1
            assert "Decisions:" in agent.start()
        for _ in range(TURNS):
            for agent, corpus in zip(agents, corpora, strict=True):
                file = f"{corpus.root}/src/module_{agent.chance.randrange(MODULES)}.py"
                agent.turn(corpus.queries.pop(), file)
    for agent in agents:
        del agent.times["Python"]
    wide, plain = (agent.times for agent in agents)
    for label in ("prompt", "after an edit"):
        ratio = median(wide[label]) / median(plain[label])
        report.figure(f"{label.capitalize()}, against a plain include", ratio, "times", at_most=1.3)
    ratio = sum(chain(*wide.values())) / sum(chain(*plain.values()))
    report.figure("All hooks, against a plain include", ratio, "times", at_most=1.3)


def _checkout(folder, include):
    corpus = Corpus(folder, RECORDS)
    for number in range(FILES):
        place = number // FILES_PER_FOLDER
        corpus.project.write(f"packages/p{place % 50}/part{place}/file{number}.py", "")
    corpus.project.write("AGENTS.md", "# Agents\n\nRun the tests before you commit.\n")
    corpus.project.write(".agent-memory/cairn.toml", f'include = ["{include}"]\n')
    corpus.project.commit()
    return corpus
