"""Fills the templates. Jinja escapes every value, and the page's policy allows no request."""

import base64
import hashlib
import os
import re
import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cairn_client import records
from cairn_client.report.memory import diff_lines, state_of
from cairn_client.terminal.output import rounded_dollars, safe
from cairn_common import record_view
from cairn_common.version import VERSION
from cairn_common.wording import counted

_CODE_SPAN = re.compile(r"`([^`]+)`")
_WEB_ADDRESS = re.compile(r"https?://[^\s<>\"]+", re.IGNORECASE)


def render(memory: dict[str, Any], activity: dict[str, Any] | None) -> str:
    root = memory["root"]
    without_places = _place_remover(root)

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
        "cause_lines": records.cause_lines,
        "check_text": record_view.check_text,
        "code_spans": _CODE_SPAN.split,
        "counted": counted,
        "diff_lines": lambda diff, mentions: diff_lines(without_places(diff), mentions),
        "dollars": rounded_dollars,
        "fate_text": record_view.fate_text,
        "flag_words": record_view.flag_words,
        "kind_of": record_view.kind_of,
        "number": "{:,}".format,
        "problem_text": record_view.problem_text,
        "relative": lambda file: os.path.relpath(file, root),
        "shell_word": shlex.quote,
        "state": state_of,
    }
    environment.tests["web_address"] = _WEB_ADDRESS.fullmatch
    style, script = _asset("report.css"), _asset("records.js") + _asset("graph.js")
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


def _place_remover(root: str) -> Callable[[str], str]:
    """Paths in the checkout become relative, and others in the home folder begin with `~`."""
    home = os.path.expanduser("~")
    names = {os.path.realpath(home): "~", home: "~", root: "."}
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
