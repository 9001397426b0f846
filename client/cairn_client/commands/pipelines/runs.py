"""Look at runs of pipelines, answer them, end them, and settle their worktrees.

Examples:
  cairn runs
  cairn runs show 12 --follow
  cairn runs merge 12
"""

import argparse
import os
import re
import sys

from cairn_client import Client
from cairn_client.commands.pipelines._run_report import event_line, print_run
from cairn_client.commands.pipelines._running import (
    add_agent_command,
    outliving_closed_pipes,
    run_to_end,
)
from cairn_client.commands.pipelines._settling import delete, discard, merge, prune
from cairn_client.errors import CairnError, InvalidParams
from cairn_client.run_times import duration
from cairn_client.runner.git import sendable
from cairn_client.runner.retrying_client import RetryingClient
from cairn_client.runner.worktrees import (
    checkout_of,
    directory_of,
    is_unsettled,
    work_of,
)
from cairn_client.terminal.arguments import (
    Actions,
    add_root,
    add_yes,
    given,
    text_or_stdin,
)
from cairn_client.terminal.listing import Columns, list_by_default, show_call, show_list
from cairn_client.terminal.output import (
    note,
    print_json,
    rounded_dollars,
    safe,
    show,
    styled,
)

STATUSES = ("running", "accepted", "rejected", "failed", "killed")
_COLUMNS: Columns = {
    "ID": "id",
    "STATUS": lambda run: "asking" if run["question"] else run["status"],
    "STARTED": "started_at",
    "TOOK": lambda run: duration(run["started_at"], run["ended_at"]),
    "COST": lambda run: rounded_dollars(run["total_cost_micro_usd"]),
    "PIPELINE AND REQUEST": lambda run: f"{run['pipeline_id']} {run['request'][:200]}",
}
_DIFF_STYLES = {"+": ("green",), "-": ("red",), "@": ("cyan",), "d": ("bold",)}
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "": 86_400}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    listing = actions.add("list", run)
    add_root(listing)
    listing.add_argument("--all", action="store_true", help="of every project")
    listing.add_argument("--status", choices=STATUSES)
    listing.add_argument("--pipeline", metavar="ID", help="only runs of this pipeline")
    listing.add_argument("--archived", action="store_true", help="include archived runs")
    list_by_default(parser, listing)

    showing = actions.add("show", show_run)
    showing.add_argument(
        "id", type=run_number, nargs="?", metavar="ID", help="default: the newest run"
    )
    showing.add_argument("-f", "--follow", action="store_true", help="print events until it ends")
    add_root(showing)

    by_id = {
        each.__name__: actions.add(each.__name__, each)
        for each in (diff, resume, answer, kill, merge, discard, archive, delete)
    }
    for each in by_id.values():
        each.add_argument("id", type=run_number, metavar="ID")
    by_id["diff"].add_argument("--stat", action="store_true", help="only the files and their sizes")
    resuming = by_id["resume"]
    resuming.add_argument(
        "--note", type=text_or_stdin, default="", metavar="TEXT", help="feedback for the agent"
    )
    resuming.add_argument(
        "--from", dest="from_phase", metavar="PHASE", help="default: where it failed"
    )
    resuming.add_argument(
        "--request",
        type=text_or_stdin,
        metavar="TEXT",
        help="the original request, if it held a credential; - reads stdin",
    )
    outside = resuming.add_mutually_exclusive_group()
    outside.add_argument(
        "--revert-outside",
        action="store_true",
        help="put back what has changed outside the boundary of a turn that was cut short",
    )
    outside.add_argument("--keep-outside", action="store_true", help="go on with those changes")
    add_agent_command(resuming)
    by_id["answer"].add_argument("verdict", choices=("approve", "reject"))
    by_id["answer"].add_argument("--note", default="", help="later phases can read it")
    by_id["merge"].add_argument(
        "--into-current", action="store_true", help="even if the run started from another branch"
    )
    by_id["archive"].add_argument("--undo", action="store_true", help="list the run again")

    pruning = actions.add("prune", prune)
    add_root(pruning)
    pruning.add_argument("--all", action="store_true", help="of every project")
    pruning.add_argument(
        "--older-than", type=age, default="30d", metavar="AGE", help="12h, 30d (the default), 8w"
    )
    pruning.add_argument("--dry-run", action="store_true", help="only say what would go")
    for each in (by_id["discard"], by_id["delete"], pruning):
        add_yes(each)


def run_number(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**63:
        raise argparse.ArgumentTypeError("must be a run's number; `cairn runs` lists them")
    return int(text)


def age(text: str) -> int:
    if not (found := re.fullmatch(r"(\d{1,9})([smhdw]?)", text)):
        raise argparse.ArgumentTypeError("write it as 90s, 30m, 12h, 7d or 8w")
    return int(found[1]) * _SECONDS_IN[found[2]]


def run(args: argparse.Namespace) -> None:
    """List this project's runs, newest first.

    Example:
      cairn runs list --status rejected
    """
    root = None if args.all else args.root
    filters = given(root=root, status=args.status, pipeline_id=args.pipeline)
    show_list(args, "runs.list", _COLUMNS, include_archived=args.archived, **filters)


def show_run(args: argparse.Namespace) -> None:
    """Draw a run as a waterfall, with its attempts, gate evidence and cost.

    With --follow --json, it prints one event a line and nothing else.

    Example:
      cairn runs show 12 --follow
    """
    with Client() as cairn:
        newest = [] if args.id else cairn.runs.list(root=args.root, limit=1)["items"]
        if not (args.id or newest):
            raise CairnError("this project has no runs; `cairn run` starts one")
        detail = cairn.runs.get(id=args.id or newest[0]["id"])
    if not args.follow:
        show(args, detail, print_run)
        return
    with Client() as listener, RetryingClient() as cairn:
        pushes = listener.watch(f"run:{detail['run']['id']}")
        for event in (push["data"] for push in pushes if "cursor" in push):
            if args.json:
                print_json(event, indent=None)
            else:
                print(safe(event_line(event)), flush=True)
            if (event["type"], event["name"]) == ("log", "run_end"):
                detail = cairn.runs.get(id=event["run_id"])
            if detail["run"]["status"] != "running" and event["id"] >= detail["cursor"]:
                break
    if not args.json:
        print()
        print_run(detail)


def diff(args: argparse.Namespace) -> None:
    """Show a run's work: its commits and its uncommitted files, against where it started.

    Example:
      cairn runs diff 12 --stat
    """
    with Client() as cairn:
        detail = cairn.runs.get(id=args.id)
    seen = detail["run"]
    if not seen["base_commit"]:
        raise CairnError(f"run {args.id} did not start from a git commit")
    options = ("--no-ext-diff", "--no-color", "--src-prefix=a/", "--dst-prefix=b/")
    shape = ("diff", *options, "--stat" if args.stat else "--patch", seen["base_commit"])
    checkout = checkout_of(seen)
    if checkout and is_unsettled(seen) and not os.path.exists(str(seen["worktree"])):
        text = checkout.run(*shape, f"refs/heads/{seen['branch']}", "--")
    else:
        with work_of(seen, directory_of(seen, detail["pipeline"])) as work:
            text = work.run(*shape, "--") if work else ""
    if not seen["worktree"]:
        note("warning: the run worked in your checkout, so your own changes are shown too")
    if args.json:
        print_json({"id": args.id, "base_commit": seen["base_commit"], "diff": sendable(text)})
    elif not text:
        note(f"Run {args.id} has changed nothing.")
    elif sys.stdout.isatty():
        for line in safe(sendable(text)).split("\n"):
            print(styled(line, *_DIFF_STYLES.get(line[:1], ())))
    else:  # Byte for byte, so that `git apply` can read it.
        sys.stdout.buffer.write(os.fsencode(f"{text}\n"))


@outliving_closed_pipes()
def resume(args: argparse.Namespace) -> int:
    """Go on with a run that has ended, in its worktree, without repeating what passed.

    After a rejection it goes back to the phase whose work was rejected. The
    note and the reviewer's findings reach that phase's agent as feedback.

    Example:
      cairn runs resume 12 --note "keep the old flag as an alias"
    """
    with Client() as cairn:
        agents = list(cairn.runs.get(id=args.id)["agents"].values())
    params = given(note=args.note, from_phase=args.from_phase, request=args.request)
    params["keep_outside"] = args.keep_outside
    try:
        return run_to_end(
            args, agents, lambda runner: runner.resume(args.id, params, revert=args.revert_outside)
        )
    except InvalidParams as fault:
        if args.request is None and str(fault).startswith("request"):
            raise CairnError(f"{fault}, with --request") from None
        raise


def answer(args: argparse.Namespace) -> None:
    """Approve or reject the engineer phase that a run waits in.

    Example:
      cairn runs answer 12 approve --note "keep the old flag as an alias"
    """
    params = {"id": args.id, "approved": args.verdict == "approve", "note": args.note}
    show_call(args, "runs.answer", params, lambda _: note(f"Answered run {args.id}."))


def kill(args: argparse.Namespace) -> None:
    """End a run and every process that it started. Its worktree stays.

    Example:
      cairn runs kill 12
    """
    ended = "Run {id} has ended as {status}.".format_map
    show_call(args, "runs.kill", {"id": args.id}, lambda run: note(ended(run)))


def archive(args: argparse.Namespace) -> None:
    """Hide a run from the list, and keep it from being pruned.

    Example:
      cairn runs archive 12
    """
    done = f"Run {args.id} is {'listed' if args.undo else 'archived'}."
    show_call(args, "runs.update", {"id": args.id, "archived": not args.undo}, lambda _: note(done))
