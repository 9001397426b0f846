"""Fills the templates. Jinja escapes every value, and the page's policy allows no request."""

import base64
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cairn_client import records
from cairn_client.report import diffs
from cairn_client.report.memory import kind_of, state_of, ways_to_settle
from cairn_client.terminal.output import rounded_dollars, safe
from cairn_common import record_view
from cairn_common.version import VERSION
from cairn_common.wording import counted

_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)
_SCRIPTS = ("navigation.js", "records.js", "graph.js")
_WEB_ADDRESS = re.compile(r"https?://[^\s<>\"]+", re.IGNORECASE)


def render(memory: dict[str, Any], activity: dict[str, Any] | None) -> str:
    root = memory["root"]
    without_places = _place_remover(root, ".", "~")
    # In code, `~` and `.` could be the very change that a diff shows.
    in_code = _place_remover(root, "‹project›", "‹home›")

    def shortened(lines: Iterable[diffs.DiffLine]) -> Iterator[diffs.DiffLine]:
        for line in lines:
            text = "".join(line.pieces)  # A mark may fall inside a path.
            yield line if in_code(text) == text else line._replace(pieces=[in_code(text)])

    def shown(value: object) -> object:
        """Runs on each value that a template prints. Markup is the templates' own output."""
        return safe(without_places(value)) if type(value) is str else value

    environment = Environment(
        loader=PackageLoader("cairn_client.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "after_state": lambda text, state: text.removeprefix(state).lstrip(":, "),
        "cause_lines": records.cause_lines,
        "check_text": record_view.check_text,
        "by_source": record_view.by_source,
        "claim_lines": lambda change: shortened(diffs.dedented([*diffs.claim_lines(change)])),
        "code_spans": _code_spans,
        "counted": counted,
        "diff_lines": lambda source, record: shortened(diffs.diff_lines(source, record)),
        "dollars": rounded_dollars,
        "fate_text": record_view.fate_text,
        "flag_words": record_view.flag_words,
        "kind": kind_of,
        "kind_words": record_view.kind_of,
        "number": "{:,}".format,
        "problem_text": record_view.problem_text,
        "relative": lambda file: os.path.relpath(file, root),
        "state": state_of,
        "verdict": lambda claim: record_view.verdict_text(claim["impact"], claim["change"]),
        "ways_to_settle": ways_to_settle,
    }
    environment.tests["web_address"] = _WEB_ADDRESS.fullmatch
    environment.tests["hard_to_scan"] = diffs.is_hard_to_scan
    style, script = _asset("report.css"), "".join(map(_asset, _SCRIPTS))
    return environment.get_template("report.html").render(
        memory,
        activity=activity,
        written_at=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        version=VERSION,
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)};"
        " img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
    )


def _code_spans(text: str) -> list[str]:
    """Every second piece is code."""
    pieces = _CODE_SPAN.split(text)
    del pieces[1::3]  # The backticks.
    return pieces


def _place_remover(root: str, for_root: str, for_home: str) -> Callable[[str], str]:
    """Puts these names in place of the checkout's path and the home folder's."""
    home = os.path.expanduser("~")
    names = {os.path.realpath(home): for_home, home: for_home, root: for_root}
    # A place such as `/app` tells nothing of its owner, and a claim may mean a URL's path by it.
    places = sorted((place for place in names if place.count("/") > 1), key=len, reverse=True)
    found = re.compile(rf"(?<![\w.~])({'|'.join(map(re.escape, places))})(/|(?![\w-]|\.\w))")

    def shortened(match: re.Match[str]) -> str:
        return (names[match[1]] + match[2]).removeprefix("./")

    return lambda text: found.sub(shortened, text) if places and "/" in text else text


def _asset(name: str) -> str:
    return files("cairn_client.report").joinpath("templates", name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
