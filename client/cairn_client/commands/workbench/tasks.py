"""Plan tasks and work through their steps.

Example:
  cairn tasks add "Release 1.2" "Run the tests" "Tag"
  cairn tasks finish-step 3
"""

import argparse

from cairn_client.commands.workbench._options import add_id, add_listing, add_scope, changes, scope
from cairn_client.terminal.arguments import Actions, Run, add_yes, given
from cairn_client.terminal.listing import (
    Columns,
    Row,
    delete_confirmed,
    print_row,
    print_rows,
    project_name,
    show_call,
    show_list,
)
from cairn_client.terminal.output import local_time, safe

STATUSES = ("pending", "running", "completed", "failed", "cancelled")
COLUMNS: Columns = {
    "id": "id",
    "status": "status",
    "step": lambda row: f"{row['current_step']}/{row['total_steps']}",
    "locked by": lambda row: row["lock"] and row["lock"]["holder"],
    "project": project_name,
    "title": "title",
}
STEP_COLUMNS: Columns = {"step": "seq", "status": "status", "title": "title", "result": "result"}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    add_listing(parser, actions, run, STATUSES)
    add_id(actions.add("show", read))
    adding = actions.add("add", add)
    adding.add_argument("title", metavar="TITLE")
    adding.add_argument("steps", nargs="*", metavar="STEP")
    adding.add_argument("--description", help="what the task is for")
    add_scope(adding)

    def add_edit(name: str, action: Run) -> argparse.ArgumentParser:
        one = add_id(actions.add(name, action))
        one.add_argument("--token", help="of the task's lock, while it is locked")
        return one

    editing = add_edit("edit", edit)
    for field in ("title", "description", "report"):
        editing.add_argument(f"--{field}", help=f"a new {field}")
    for one in (adding, editing):
        one.add_argument(
            "--max-steps", type=int, metavar="N", help="the most steps that it may have"
        )
    add_edit("start-step", start_step)
    finishing = add_edit("finish-step", finish_step)
    finishing.add_argument("--status", choices=("completed", "failed", "skipped"))
    finishing.add_argument("--result", help="what came of the step")
    add_edit("retry-step", retry_step)
    add_edit("add-step", add_step).add_argument("title", metavar="TITLE")
    add_id(add_edit("rename-step", rename_step), "STEP").add_argument("title", metavar="TITLE")
    add_id(add_edit("remove-step", remove_step), "STEP")
    add_edit("cancel", cancel)
    add_yes(add_edit("delete", delete))
    locking = add_edit("lock", lock)
    locking.add_argument("--holder", default="cairn tasks lock", help="what others are told")
    locking.add_argument("--ttl", type=int, metavar="SECONDS", help="1 to 600 (default: 120)")
    add_id(actions.add("unlock", unlock)).add_argument(
        "--token", required=True, help="from `cairn tasks lock`"
    )


def run(args: argparse.Namespace) -> None:
    """List tasks, the newest first.

    Example:
      cairn tasks list --root . --status running
    """
    show_list(args, "tasks.list", COLUMNS, root=args.root, status=args.status)


def read(args: argparse.Namespace) -> None:
    """Show a task and its steps.

    Example:
      cairn tasks show 3
    """
    show_call(args, "tasks.get", {"id": args.id}, _print_task)


def add(args: argparse.Namespace) -> None:
    """Create a task with its steps.

    Example:
      cairn tasks add "Release 1.2" "Run the tests" "Tag"
    """
    task = changes(args, "steps", "description", "max_steps")
    show_call(args, "tasks.create", given(**task, title=args.title, root=scope(args)), _print_task)


def edit(args: argparse.Namespace) -> None:
    """Change a task's text, report or step limit.

    Example:
      cairn tasks edit 3 --report "Released on Monday."
    """
    _edit(args, "update", changes(args, "title", "description", "report", "max_steps"))


def start_step(args: argparse.Namespace) -> None:
    """Start the next step.

    Example:
      cairn tasks start-step 3
    """
    _edit(args, "start_step", {})


def finish_step(args: argparse.Namespace) -> None:
    """End the step that is due. A failure skips the rest.

    Example:
      cairn tasks finish-step 3 --status failed --result "Two tests fail."
    """
    _edit(args, "finish_step", given(status=args.status, result=args.result))


def retry_step(args: argparse.Namespace) -> None:
    """Make a failed step, and those after it, pending again.

    Example:
      cairn tasks retry-step 3
    """
    _edit(args, "retry_step", {})


def add_step(args: argparse.Namespace) -> None:
    """Add a step at the end.

    Example:
      cairn tasks add-step 3 "Announce"
    """
    _edit(args, "add_step", {"title": args.title})


def rename_step(args: argparse.Namespace) -> None:
    """Rename a step that has not started.

    Example:
      cairn tasks rename-step 3 2 "Tag and sign"
    """
    _edit(args, "rename_step", {"seq": args.step, "title": args.title})


def remove_step(args: argparse.Namespace) -> None:
    """Remove a step that has not started.

    Example:
      cairn tasks remove-step 3 2
    """
    _edit(args, "remove_step", {"seq": args.step})


def cancel(args: argparse.Namespace) -> None:
    """Cancel a task and the steps that have not ended.

    Example:
      cairn tasks cancel 3
    """
    _edit(args, "cancel", {})


def delete(args: argparse.Namespace) -> None:
    """Delete a task.

    Example:
      cairn tasks delete 3
    """
    delete_confirmed(args, "tasks", lambda row: f"the task {row['title']!r}", token=args.token)


def lock(args: argparse.Namespace) -> None:
    """Take a task's lock and print its token. With --token, renew it.

    Example:
      token=$(cairn tasks lock 3 --holder nightly)
    """
    method, proof = (
        ("renew_lock", {"token": args.token}) if args.token else ("lock", {"holder": args.holder})
    )
    params = given(id=args.id, ttl_seconds=args.ttl, **proof)
    show_call(args, f"tasks.{method}", params, lambda held: print(safe(held["token"])))


def unlock(args: argparse.Namespace) -> None:
    """Release a task's lock.

    Example:
      cairn tasks unlock 3 --token "$token"
    """
    _edit(args, "unlock", {})


def _edit(args: argparse.Namespace, verb: str, params: Row) -> None:
    show_call(args, f"tasks.{verb}", given(id=args.id, token=args.token) | params, _print_task)


def _print_task(task: Row) -> None:
    held = task["lock"]
    shown = {
        key: task[key] for key in ("id", "title", "status", "project", "description", "report")
    }
    print_row(
        shown | {"locked by": held and f"{held['holder']}, until {local_time(held['expires_at'])}"}
    )
    if task["steps"]:
        print()
        print_rows(STEP_COLUMNS, task["steps"])
