"""The actions of `cairn runs` that merge or throw away what a run left."""

import argparse
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from cairn_client import Client
from cairn_client.commands.pipelines._figures import moment
from cairn_client.errors import CairnError
from cairn_client.runner.git import GitFailed
from cairn_client.runner.worktrees import RunWorktree, is_unsettled
from cairn_client.terminal.arguments import confirm
from cairn_client.terminal.listing import rows
from cairn_client.terminal.output import counted, note, show

if TYPE_CHECKING:
    from cairn_client.api.typed import Run


def merge(args: argparse.Namespace) -> None:
    """Merge a run's branch into your checkout, then remove its worktree and branch.

    It refuses, and changes nothing, if either tree has uncommitted changes or
    the merge would conflict.

    Example:
      cairn runs merge 12
    """
    with Client() as cairn:
        worktree = RunWorktree(cairn.runs.get(id=args.id)["run"])
        commits = counted(worktree.new_commits(), "commit")
        nested = worktree.nested_repositories()
        worktree.merge(into_current=args.into_current)
        result = cairn.runs.update(id=args.id, merged=True)
    if result["status"] != "accepted":
        note(f"warning: run {args.id} ended as {result['status']}: {result['outcome_detail']}")
    if nested:
        note(
            f"warning: {worktree.path} stays, because it holds repositories whose commits"
            f" the merge did not copy: {', '.join(nested)}"
        )
    else:
        try:
            worktree.remove()
        except GitFailed as fault:
            note(f"warning: the worktree or its branch stays: {fault}")
    show(args, result, lambda _: note(f"Merged {commits} from {worktree.branch}."))


def discard(args: argparse.Namespace) -> None:
    """Throw away a run's worktree and branch. Its trace stays.

    Example:
      cairn runs discard 12
    """
    with Client() as cairn:
        worktree = RunWorktree(cairn.runs.get(id=args.id)["run"])
        if worktree.holds_work():
            confirm(args, f"Throw away the work in {worktree.path} and on {worktree.branch}?")
        worktree.remove()
        result = cairn.runs.update(id=args.id, discarded=True)
    show(args, result, lambda _: note(f"Discarded {worktree.branch}."))


def delete(args: argparse.Namespace) -> None:
    """Delete a run with its trace and files. Work in its worktree must be settled first.

    Example:
      cairn runs delete 12
    """
    with Client() as cairn:
        doomed = cairn.runs.get(id=args.id)["run"]
        if reason := _reason_to_keep(doomed):
            raise CairnError(reason)
        confirm(args, f"Delete run {args.id}, with its trace and its files?")
        _delete(cairn, doomed)
    show(args, {"deleted": True}, lambda _: note(f"Deleted run {args.id}."))


def prune(args: argparse.Namespace) -> None:
    """Delete old runs, except archived ones and those whose worktrees hold work.

    Example:
      cairn runs prune --older-than 8w
    """
    before = time.time() - args.older_than
    root = None if args.all else args.root
    with Client() as cairn:
        doomed, kept = [], []
        for each in cast("Iterator[Run]", rows(cairn, "runs.list", root=root)):
            if each["ended_at"] and moment(each["ended_at"]) <= before:
                if reason := _reason_to_keep(each):
                    note(reason)
                    kept.append(each["id"])
                else:
                    doomed.append(each)
        amount = counted(len(doomed), "run")
        if doomed and not args.dry_run:
            confirm(args, f"Delete {amount}, with their traces and files?")
            for each in doomed:
                _delete(cairn, each)
    result = {"deleted": [each["id"] for each in doomed], "kept": kept, "dry_run": args.dry_run}
    show(args, result, lambda _: note(f"{'Would delete' if args.dry_run else 'Deleted'} {amount}."))


def _reason_to_keep(run: "Run") -> str | None:
    if run["status"] == "running":
        return f"run {run['id']} is still running; wait for it, or `cairn runs kill {run['id']}`"
    if is_unsettled(run) and RunWorktree(run).holds_work():
        return f"run {run['id']} has unmerged work on {run['branch']}; merge or discard it first"
    return None


def _delete(cairn: Client, run: "Run") -> None:
    # The user may have gone to work in it while the question stood.
    if reason := _reason_to_keep(run):
        raise CairnError(reason)
    if is_unsettled(run):
        RunWorktree(run).remove()
    cairn.runs.delete(id=run["id"])
