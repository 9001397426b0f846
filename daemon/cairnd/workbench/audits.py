"""Reading audit findings from a JSON list or a SARIF log."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import unquote, urljoin, urlsplit

Severity = Literal["info", "warning"]

_MILD_LEVELS = frozenset(
    {"info", "information", "note", "none", "hint", "low", "style", "convention", "refactor"}
)
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\d+)\}")
_LINE_SUFFIX = re.compile(r"(.+?):(\d+)(?:[:-]\d+)*")


@dataclass(frozen=True)
class AuditFinding:
    message: str
    rule: str | None
    path: str | None
    line: int | None
    severity: Severity

    @property
    def key(self) -> str:
        """Leaves out the line, so that a finding keeps its triage when code above it changes."""
        identity = json.dumps([self.rule, self.path, self.message])
        return hashlib.sha256(identity.encode()).hexdigest()[:32]

    @property
    def location(self) -> str | None:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path


def read_findings(audit: list[Any] | dict[str, Any], checkout: str | None) -> list[AuditFinding]:
    """All findings, their paths relative to `checkout`. A ValueError names the first bad one."""
    if isinstance(audit, list):
        return list(_from_list(audit, checkout))
    # SARIF writes null for a tool that produced no run.
    if "runs" in audit and isinstance(audit["runs"], list | None):
        return list(_from_sarif(audit["runs"] or [], checkout))
    raise ValueError("expected a list of findings, or a SARIF log with `runs`")


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    except (AttributeError, LookupError, TypeError):
        raise ValueError(f"{place}: a field is missing or has the wrong type") from None


def _from_list(entries: list[Any], checkout: str | None) -> Iterator[AuditFinding]:
    for number, entry in enumerate(entries, 1):
        with _naming(f"finding {number}"):
            if not isinstance(entry, dict):
                raise ValueError("expected an object with a `message`")
            # ESLint lists files, each with its messages.
            nested = entry.get("messages")
            for fields in [entry | one for one in nested] if isinstance(nested, list) else [entry]:
                yield _listed_finding(fields, checkout)


def _listed_finding(entry: dict[str, Any], checkout: str | None) -> AuditFinding:
    fields = {name.lower(): value for name, value in entry.items()}
    path = _first(fields, "path", "file", "filename", "filepath")
    line = _first(fields, "line", "line_number")
    location = fields.get("location")
    if isinstance(location, dict):
        path = path or _first(location, "path", "file")
        line = line or _first(location, "line", "row")
    path = path or (location if isinstance(location, str) else None)
    if path and (suffixed := _LINE_SUFFIX.fullmatch(path)):
        path, line = suffixed[1], line or suffixed[2]
    return _finding(
        message=_first(fields, "message", "title", "text", "description"),
        rule=_first(fields, "rule", "rule_id", "ruleid", "code", "symbol", "check_id"),
        path=_within(path, checkout),
        line=line,
        level=_first(fields, "severity", "level", "type"),
    )


def _from_sarif(runs: list[Any], checkout: str | None) -> Iterator[AuditFinding]:
    for run_number, run in enumerate(runs, 1):
        with _naming(f"run {run_number}"):
            rules = run.get("tool", {}).get("driver", {}).get("rules") or []
            by_id = {rule.get("id"): rule for rule in rules}
            for number, result in enumerate(run.get("results") or [], 1):
                with _naming(f"result {number}"):
                    if _is_reported(result):
                        yield _sarif_finding(result, run, _rule_of(result, rules, by_id), checkout)


def _is_reported(result: dict[str, Any]) -> bool:
    suppressions = result.get("suppressions") or []
    return (
        result.get("kind") not in ("pass", "notApplicable")
        and result.get("baselineState") != "absent"
        and not any(one.get("status", "accepted") == "accepted" for one in suppressions)
    )


def _rule_of(result: dict[str, Any], rules: list[Any], by_id: dict[Any, Any]) -> Any:
    reference = result.get("rule") or {}
    if rule_id := result.get("ruleId") or reference.get("id"):
        return by_id.get(rule_id, {"id": rule_id})
    index = result.get("ruleIndex", reference.get("index", -1))
    return rules[index] if 0 <= index < len(rules) else {}


def _sarif_finding(
    result: dict[str, Any], run: dict[str, Any], rule: dict[str, Any], checkout: str | None
) -> AuditFinding:
    physical = (result.get("locations") or [{}])[0].get("physicalLocation") or {}
    return _finding(
        message=_sarif_message(result.get("message") or {}, rule),
        rule=rule.get("id"),
        path=_within(_sarif_path(physical.get("artifactLocation") or {}, run), checkout),
        line=(physical.get("region") or {}).get("startLine"),
        level=result.get("level") or rule.get("defaultConfiguration", {}).get("level"),
    )


def _sarif_message(message: dict[str, Any], rule: dict[str, Any]) -> Any:
    template = rule.get("messageStrings", {}).get(message.get("id"), {})
    text = message.get("text") or template.get("text") or message.get("markdown")
    arguments = message.get("arguments")
    if not (text and arguments):
        return text
    return _PLACEHOLDER.sub(lambda at: str(arguments[int(at[1])]) if at[1] else at[0][0], text)


def _sarif_path(artifact: dict[str, Any], run: dict[str, Any]) -> str | None:
    if "uri" not in artifact and artifact.get("index", -1) >= 0:
        artifact = run["artifacts"][artifact["index"]]["location"]
    uri: str | None = artifact.get("uri")
    if not uri:
        return None
    # Only relative bases apply: an absolute one names the machine that ran the audit.
    bases = dict(run.get("originalUriBaseIds") or {})
    while (artifact := bases.pop(artifact.get("uriBaseId"), {})).get("uri"):
        if not urlsplit(artifact["uri"]).scheme:
            uri = urljoin(artifact["uri"], uri)
    return unquote(urlsplit(uri).path if uri.startswith("file:") else uri)


def _within(path: str | None, checkout: str | None) -> str | None:
    """One spelling for a file, the same in every worktree of the project."""
    if not path:
        return None
    path = os.path.normpath(path.replace("\\", "/"))
    if checkout and os.path.isabs(path):
        for spelling in (path, os.path.realpath(path)):
            if spelling.startswith(checkout + "/"):
                return spelling.removeprefix(checkout + "/")
    return path


def _finding(*, message: Any, rule: Any, path: str | None, line: Any, level: Any) -> AuditFinding:
    if not isinstance(message, str) or not message.strip():
        raise ValueError("it has no `message`")
    digits = str(line).removesuffix(".0")
    return AuditFinding(
        message=message.strip(),
        rule=None if rule is None else str(rule),
        path=path,
        line=int(digits) if digits.isdecimal() else None,
        severity="info" if str(level).strip().lower() in _MILD_LEVELS else "warning",
    )


def _first(fields: dict[str, Any], *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) not in (None, "")), None)
