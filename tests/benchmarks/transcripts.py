"""`cairn import` of the real transcripts in the folder $TRANSCRIPTS, beside deja-vu."""

import os
import subprocess
from pathlib import Path

from benchmarks.baselines import deja_index
from benchmarks.rig import median, milliseconds, running_daemon, scratch
from support.daemon import SCRIPTS

REPEATS = 3


def measure(report):
    if "TRANSCRIPTS" not in os.environ:
        raise SystemExit("Set TRANSCRIPTS to a folder that holds PROJECT/SESSION.jsonl files.")
    folder = Path(os.environ["TRANSCRIPTS"]).resolve()
    own, theirs = [], []
    for _ in range(REPEATS):
        with running_daemon() as daemon:
            options = {"env": daemon.environment, "stdout": subprocess.DEVNULL, "check": True}
            own.append(
                milliseconds(subprocess.run, [SCRIPTS / "cairn", "import", folder], **options)
            )
        with scratch() as home:
            theirs.append(deja_index(folder, home))
    megabytes = sum(file.stat().st_size for file in folder.rglob("*.jsonl")) / 1e6
    baseline = median(theirs) if all(theirs) else None
    report.compare(f"Import of {megabytes:.0f} MB", median(own), "deja index", baseline, "ms", 2)
