"""How many labelled stale statements in instruction files `cairn check` finds.

PYTHONPATH=tests python -m benchmarks.instructions LABELS CLONES

LABELS is a JSON list of `repo`, `commit`, `file`, `line`, `kind` and `mention`. CLONES has a whole
clone of each repository, under its name and at that commit. Other warnings are printed, to be read.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from benchmarks.rig import running_daemon
from support.project import Project


def main(labels, clones):
    found, total = Counter(), Counter(label["kind"] for label in labels)
    with running_daemon() as daemon:
        for repo, commit in sorted({(label["repo"], label["commit"]) for label in labels}):
            project = Project(clones / repo.rpartition("/")[2])
            if project.git("rev-parse", "HEAD") != commit:
                sys.exit(f"{project.root} is not at {commit}")
            left = daemon.client().memory.check(root=project.root)["mentions"]
            for label in (label for label in labels if label["repo"] == repo):
                place = str((project.path / label["file"]).resolve()), label["line"]
                own = [m for m in left if (m["file"], m["line"]) == place]
                own = [m for m in own if m["text"] in label["mention"]]
                found[label["kind"]] += bool(own)
                left = [m for m in left if m not in own]
            for mention in left:
                print("  not labelled: {file}:{line}: {mention} {reason}".format_map(mention))
    for kind, count in total.items():
        print(f"{kind:<20}{found[kind]:>3} of {count}")
    print(f"{'all':<20}{found.total():>3} of {total.total()}")


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text("utf-8")), Path(sys.argv[2]))
