"""One run for people: its outcome, its waterfall, what its agents said, and what to do next."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cairn_client.commands.pipelines._figures import duration, tokens
from cairn_client.commands.pipelines._waterfall import STATUS_STYLES, waterfall, wrapped
from cairn_client.runner.worktrees import is_unsettled
from cairn_client.terminal.output import local_time, safe, styled, terminal_width
from cairn_client.terminal.output import rounded_dollars as dollars

if TYPE_CHECKING:
    from cairn_client.api.typed import RunDetail

PIPED_WIDTH = 100
NARROWEST = 40
LABEL_CHARS = 10
REQUEST_LINES = 6


def print_run(detail: "RunDetail") -> None:
    run, width = detail["run"], max(terminal_width() or PIPED_WIDTH, NARROWEST)
    status = styled(run["status"], "bold", STATUS_STYLES[run["status"]])
    print(f"Run {run['id']} of {safe(run['pipeline_id'])}: {status}")
    totals = [
        local_time(run["started_at"]),
        duration(run["started_at"], run["ended_at"]),
        tokens(run["total_tokens"]),
        dollars(run["total_cost_micro_usd"]),
    ]
    print(styled(", ".join(filter(None, totals)), "dim"))
    request = wrapped(run["request"], width - LABEL_CHARS)
    if len(request) > REQUEST_LINES:
        request[REQUEST_LINES:] = ["(the rest is in request.md)"]
    _print_field("request", request)
    print("", *waterfall(detail, width), "", sep="\n")
    for label, text in _prose(detail):
        _print_field(label, wrapped(text, width - LABEL_CHARS))
    # Paths and commands are never wrapped, so that they can be copied.
    for label, text in _places(detail):
        _print_field(label, [text])


def _print_field(label: str, lines: list[str]) -> None:
    for number, line in enumerate(lines):
        print(styled(("" if number else label).ljust(LABEL_CHARS), "dim") + safe(line))


def _prose(detail: "RunDetail") -> Iterator[tuple[str, str]]:
    run = detail["run"]
    if last := [each for each in detail["envelopes"] if each["valid"]][-1:]:
        payload = last[0]["payload"]
        yield "summary", str(payload.get("summary") or "")
        for label in ("findings", "blocking"):
            items = payload.get(label)
            yield label, "\n".join(map(_bullet, items if isinstance(items, list) else []))
    yield "memory", ", ".join(record["record_id"] for record in detail["records"])
    yield "outcome", run["outcome_detail"] or ""
    yield "question", run["question"] or ""


def _bullet(item: Any) -> str:
    match item:
        case {"requirement": requirement, "met": met}:
            return f"- {'met' if met else 'unmet'}: {requirement}"
    return f"- {item}"


def _places(detail: "RunDetail") -> Iterator[tuple[str, str]]:
    run = detail["run"]
    yield "files", detail["files_dir"]
    if is_unsettled(run):
        yield "worktree", str(run["worktree"])
    elif run["worktree"]:
        yield "branch", f"{run['branch']}, {'merged' if run['merged'] else 'discarded'}"
    if run["question"]:
        yield "next", f"cairn runs answer {run['id']} approve|reject"
    elif is_unsettled(run) and run["status"] != "running":
        merge = f"cairn runs merge {run['id']}, or " if run["status"] == "accepted" else ""
        yield "next", f"{merge}cairn runs discard {run['id']}"
