"""The actions of `cairn runs` that merge or remove what a run has left."""

import argparse
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import cast

from cairn_client import Client
from cairn_client.api.typed import Run, StaleEvidence
from cairn_client.commands.pipelines._run_report import stale_line
from cairn_client.errors import CairnError, NotFound
from cairn_client.run_times import moment
from cairn_client.runner.git import GitFailed
from cairn_client.runner.records import stale_evidence
from cairn_client.runner.signals import uninterrupted
from cairn_client.runner.worktrees import (
    RunWorktree,
    is_unsettled,
    locked_run,
)
from cairn_client.terminal.arguments import (
    confirm,
)
from cairn_client.terminal.listing import rows
from cairn_client.terminal.output import note, show
from cairn_common.wording import counted


def merge(args: argparse.Namespace) -> None:
    """Merge a run's branch into your checkout, then remove its worktree and branch.

    It refuses, and changes nothing, if either tree has uncommitted changes or
    the merge would conflict.

    Example:
      cairn runs merge 12
    """
    with Client() as cairn, locked_run(cairn, args.id) as (ended, lock):
        worktree = RunWorktree(ended)
        commits = counted(worktree.new_commits(), "commit")
        nested = worktree.nested_repositories()
        detail = cairn.runs.get(id=args.id)
        stale_before = _stale_in_checkout(cairn, ended)
        worktree.merge(lock, detail["record_changes"], into_current=args.into_current)
        with uninterrupted():
            result = cairn.runs.update(id=args.id, merged=True)
            if reason := _remove_merged(worktree, nested):
                note(f"warning: {worktree.path} stays, because {reason}")
        stale = [each for each in _stale_in_checkout(cairn, ended) if each not in stale_before]
        # Code that was stale already, and that the run has changed again.
        stale += [each for each in detail["stale_records"] if each in stale_before]
    for each in stale:
        note(f"warning: the run has made a record stale: {stale_line(each)}")
    if stale:
        note("Reaffirm or supersede each; `cairn show RECORD` has what changed.")
    if result["status"] != "accepted":
        note(f"warning: run {args.id} ended as {result['status']}: {result['outcome_detail']}")
    merged = {**result, "stale_records": stale}
    show(args, merged, lambda _: note(f"Merged {commits} from {worktree.branch}."))


def _stale_in_checkout(cairn: Client, run: Run) -> list[StaleEvidence]:
    """The checkout may have records that the worktree lacks: ignored ones, and newer ones."""
    try:
        return stale_evidence(cairn, Path(run["checkout"]), Path(run["checkout"]))
    except CairnError as fault:
        note(f"warning: the memory could not be checked: {fault}")
        return []


def _remove_merged(worktree: RunWorktree, nested: list[str]) -> str | None:
    """Returns the reason, if it has to stay."""
    if nested:
        return f"it holds repositories whose commits the merge did not copy: {', '.join(nested)}"
    try:
        if records := worktree.ignored_records():
            return f"git ignores these records, so they were not merged: {', '.join(records)}"
        if worktree.holds_work():
            return "it was changed during the merge"
        worktree.remove()
    except GitFailed as fault:
        return f"git cannot remove it: {fault}"
    return None


def discard(args: argparse.Namespace) -> None:
    """Throw away a run's worktree and branch. Its trace stays.

    Example:
      cairn runs discard 12
    """
    with Client() as cairn:
        # The question is asked without the lock, so that it holds up no other command.
        with locked_run(cairn, args.id) as (seen, _):
            worktree = RunWorktree(seen)
            is_asked = worktree.holds_work()
        if is_asked:
            confirm(args, f"Throw away the work in {worktree.path} and on {worktree.branch}?")
        with locked_run(cairn, args.id) as (ended, _), uninterrupted():
            worktree = RunWorktree(ended)
            if ended["ended_at"] != seen["ended_at"] or worktree.holds_work() > is_asked:
                raise CairnError(f"run {args.id} has changed meanwhile; look at it again")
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
        if reason := _delete(cairn, args.id):
            raise CairnError(reason)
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
                    doomed.append(each["id"])
        if doomed and not args.dry_run:
            confirm(args, f"Delete {counted(len(doomed), 'run')}, with their traces and files?")
            for run_id in doomed:
                if reason := _delete(cairn, run_id):
                    note(reason)
                    kept.append(run_id)
    deleted = [run_id for run_id in doomed if run_id not in kept]
    amount = counted(len(deleted), "run")
    result = {"deleted": deleted, "kept": kept, "dry_run": args.dry_run}
    show(args, result, lambda _: note(f"{'Would delete' if args.dry_run else 'Deleted'} {amount}."))


def _reason_to_keep(run: Run) -> str | None:
    if run["status"] == "running":
        return f"run {run['id']} is still running; wait for it, or `cairn runs kill {run['id']}`"
    if is_unsettled(run) and RunWorktree(run).holds_work():
        return f"run {run['id']} has unmerged work on {run['branch']}; merge or discard it first"
    return None


def _delete(cairn: Client, run_id: int) -> str | None:
    """Returns the reason, if the run has to stay after all: the question may have stood long."""
    with suppress(NotFound), locked_run(cairn, run_id) as (run, _), uninterrupted():
        if reason := _reason_to_keep(run):
            return reason
        if is_unsettled(run):
            try:
                RunWorktree(run).remove()
            except GitFailed as fault:
                return f"run {run_id} stays: {fault}"
        cairn.runs.delete(id=run_id)
    return None
