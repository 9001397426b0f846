"""Check the whole installation, and say how to fix each finding.

It starts no daemon. The exit status is 1 when something is broken.

Example:
  cairn doctor
"""

import argparse
from dataclasses import asdict

from cairn_client.commands.daemon._examination import Finding, examine
from cairn_client.terminal.output import safe, show, styled
from cairn_client.terminal.waiting import progress
from cairn_common.places import locate

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


def run(args: argparse.Namespace) -> int:
    with progress("Examining"):
        findings = list(examine(locate()))
    is_sound = all(finding.level != "error" for finding in findings)
    report = {"ok": is_sound, "findings": list(map(asdict, findings))}
    show(args, report, lambda _: _print_findings(findings))
    return 0 if is_sound else 1


def _print_findings(findings: list[Finding]) -> None:
    for finding in findings:
        level = styled(f"{finding.level:<8}", _COLOURS[finding.level])
        print(level, f"{finding.check:<12}", safe(finding.detail))
        if finding.fix:
            print(" " * 21, styled("fix:", "bold"), safe(finding.fix))
