import json
import subprocess

import pytest

from cairn_client.errors import InvalidParams
from support.daemon import SCRIPTS
from support.project import Project


def items(cairn, project):
    return cairn.debt.list(root=project.root)["items"]


def test_a_finding_keeps_its_triage_when_its_line_moves(cairn, project, tmp_path):
    finding = {"rule": "E1", "path": "src/a.py", "line": 3, "message": "Too long"}
    assert cairn.debt.import_(root=project.root, findings=[finding, finding])["added"] == 1
    cairn.debt.update(id=items(cairn, project)[0]["id"], status="wontfix", note="generated")
    again = [finding | {"line": 40, "path": f"{project.root}/src/a.py"}, finding | {"rule": "E2"}]
    outcome = cairn.debt.import_(root=project.root, findings=again)
    assert (outcome["added"], outcome["known"]) == (1, 1)
    assert [(one["status"], one["note"]) for one in items(cairn, project)] == [
        ("wontfix", "generated"),
        ("open", None),
    ]
    other = Project.create(tmp_path / "other")
    assert cairn.debt.import_(root=other.root, findings=[finding])["added"] == 1


def test_a_real_linters_sarif_and_json_give_the_same_findings(cairn, project):
    project.write("my src/a.py", "import os\n")
    for output_format, added in (("sarif", 1), ("json", 0)):
        command = [SCRIPTS / "ruff", "check", "--isolated", "--select=F401", "--no-cache"]
        report = subprocess.run(
            [*command, f"--output-format={output_format}"], cwd=project.path, capture_output=True
        )
        outcome = cairn.debt.import_(root=project.root, findings=json.loads(report.stdout))
        assert (outcome["added"], outcome["known"]) == (added, 1 - added)
    [item] = items(cairn, project)
    assert (item["rule"], item["location"], item["source"]) == ("F401", "my src/a.py:1", "audit")


def test_sarif_indirections_are_followed(cairn, project):
    rule = {
        "id": "R1",
        "messageStrings": {"m": {"text": "{0} is unused"}},
        "defaultConfiguration": {"level": "note"},
    }
    result = {
        "ruleIndex": 0,
        "message": {"id": "m", "arguments": ["x"]},
        "locations": [{"physicalLocation": {"artifactLocation": {"index": 0}}}],
    }
    run = {
        "tool": {"driver": {"rules": [rule]}},
        "artifacts": [{"location": {"uri": "a.c", "uriBaseId": "SRC"}}],
        "originalUriBaseIds": {"SRC": {"uri": "src/"}},
        "results": [result, {"message": {"text": "no"}, "suppressions": [{"kind": "inSource"}]}],
    }
    cairn.debt.import_(root=project.root, findings={"runs": [run]})
    assert [(one["title"], one["location"], one["severity"]) for one in items(cairn, project)] == [
        ("x is unused", "src/a.c", "info")
    ]


def test_one_bad_finding_is_named_and_nothing_is_added(cairn, project):
    with pytest.raises(InvalidParams, match="finding 2: it has no `message`"):
        cairn.debt.import_(root=project.root, findings=[{"message": "fine"}, {"path": "a.py"}])
    assert items(cairn, project) == []


def test_a_repeated_finding_keeps_all_its_places(daemon, cli, project):
    cairn = daemon.client()

    def audit(*lines):
        findings = [{"path": "m.py", "line": line, "message": "Bare except"} for line in lines]
        outcome = cairn.debt.import_(root=project.root, findings=findings)
        [item] = items(cairn, project)
        return outcome["added"], outcome["known"], item["lines"]

    assert audit(4, 180, 60) == (1, 0, [4, 60, 180])
    assert "m.py:4,60,180" in cli("debt", "list", "--root", project.root).stdout
    assert audit(5, 61) == (0, 1, [5, 61])


def test_sarif_without_runs_is_empty(cairn):
    assert cairn.debt.import_(findings={"version": "2.1.0", "runs": None})["added"] == 0
