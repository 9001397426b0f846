"""Instruction files: a first and a later check, on as many commits as files.

PYTHONPATH=tests python -m benchmarks.mentions
"""

import random
import subprocess

from benchmarks.rig import median, milliseconds, running_daemon, scratch
from support.project import Project

SIZES = (10_000, 100_000)
MENTIONED = 200
# Every tenth function that AGENTS.md names is renamed at some time.
RENAMED = MENTIONED // 10


def module(number, version, name):
    helpers = "".join(
        f"\n\ndef step_{number}_{n}(order):\n    return order.total * {n} + {version}\n"
        for n in range(30)
    )
    return f"def {name}_{number}(order):\n    return order.price\n{helpers}"


def path_of(number):
    return f"src/area{number % 40}/part{number // 40 % 50}/module{number}.py"


def history(size):
    """For `git fast-import`. AGENTS.md grows by ten lines at a time, all through the history."""
    rng, step = random.Random(0), size // RENAMED
    files = {path_of(n): module(n, 0, "price") for n in range(size)}
    for time in range(size):
        if time % step == 0:
            lines = range((time // step + 1) * 10)
            files["AGENTS.md"] = "".join(
                f"- `price_{n}()` is in `{path_of(n)}`, unlike `example_{n}`.\n" for n in lines
            )
        elif time % step == step // 2:
            files[path_of(time // step * 10)] = module(time // step * 10, 0, "cost")
        else:
            number = rng.randrange(MENTIONED, size)
            files[path_of(number)] = module(number, time, "price")
        yield f"commit refs/heads/main\ncommitter A <a@example.invalid> {time + 1} +0000\ndata 0\n"
        yield from (f"M 644 inline {p}\ndata {len(text)}\n{text}\n" for p, text in files.items())
        files = {}


def measure(report):
    for size in SIZES:
        with scratch() as folder, running_daemon() as daemon:
            project = Project.create(folder / "project")
            command = ["git", "fast-import", "--quiet"]
            with subprocess.Popen(
                command, cwd=project.path, stdin=subprocess.PIPE, text=True
            ) as git:
                git.stdin.writelines(history(size))
            project.git("reset", "--hard")
            check, root = daemon.client(timeout=900).memory.check, project.root
            first = milliseconds(check, root=root)
            project.git("status")  # Files as new as git's index are read whole until it is renewed.
            later = median([milliseconds(check, root=root) for _ in range(9)])
            assert len(check(root=root)["mentions"]) == RENAMED
            limits = (3000, 200) if size == SIZES[0] else (None, None)
            report.figure(f"first check, {size:,} files and commits", first, "ms", limits[0])
            report.figure(f"later check, {size:,} files and commits", later, "ms", limits[1])
