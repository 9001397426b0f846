"""Impacts: labelled claims about functions that really changed, in the file that CLAIMS names."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

from benchmarks.evidence import clone_of
from cairnd.memory.evidence.locating import code_in
from cairnd.memory.impact.judging import Comparison


def measure(report):
    """CLONES is a folder of the repositories. REPOS, if given, lists those to count.

    CLAIMS is a JSON list. Each row has `repo`, the commits `old` and `new`, `path`, `symbol`,
    `claim`, the `anchor_lines` to quote, and a `label` of `true`, `false` or `unclear`.
    """
    if not (file := os.environ.get("CLAIMS")):
        raise SystemExit(
            "set CLAIMS to a file of labelled claims; tests/benchmarks/impact.py has its format"
        )
    wanted, clones = os.environ.get("REPOS", "").split(), Path(os.environ.get("CLONES") or ".")
    counts = {"with quotes": Counter(), "without": Counter()}
    for row in json.loads(Path(file).read_text("utf-8")):
        if row["label"] == "unclear" or (wanted and row["repo"] not in wanted):
            continue
        old, new = (_cited(clone_of(row["repo"], clones), row, side) for side in ("old", "new"))
        quotes = [old.code.lines[line - 1].decode() for line in row["anchor_lines"]]
        for form, given in zip(counts, (quotes, ()), strict=True):
            impact = Comparison(old, new).impact_on(row["claim"], given).impact
            counts[form][row["label"], impact] += 1
            if (row["label"], impact) in (("false", "elsewhere"), ("true", "contradicted")):
                print(f"  {impact}, {form} | {row['symbol']} | {row['claim']}")
    for form, count in counts.items():
        true, false = (sum(n for key, n in count.items() if key[0] == x) for x in ("true", "false"))
        right, wrong = count["false", "contradicted"], count["true", "contradicted"]
        for what, part, whole in (
            ("false claims not elsewhere", false - count["false", "elsewhere"], false),
            ("true claims elsewhere", count["true", "elsewhere"], true),
            ("contradicted claims that are false", right, right + wrong),
            ("false claims contradicted", right, false),
        ):
            report.figure(f"{what}, {form} ({part}/{whole})", 100 * part / max(whole, 1), "%")


def _cited(clone, row, side):
    data = subprocess.check_output(["git", "-C", clone, "show", f"{row[side]}:{row['path']}"])
    return code_in(row["path"], data).find(row["symbol"])[0]
