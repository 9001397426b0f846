"""Check the whole installation, and say how to fix each finding.

It runs each agent's installed hook, and starts no daemon. The exit status is 1 when something
is broken.

Example:
  cairn doctor
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from cairn_client import CairnError, Client, DaemonUnavailable, OutcomeUnknown, service
from cairn_client.agents.status import agent_statuses
from cairn_client.commands.daemon.db import check_database, only_search_is_damaged
from cairn_client.terminal.output import safe, show, styled
from cairn_client.terminal.waiting import progress
from cairn_client.upgrading import version_difference
from cairn_common.checkouts import has_git
from cairn_common.places import Places, locate, require_own_folder
from cairn_common.version import VERSION

Level = Literal["ok", "warning", "error"]

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}
ANSWER_SECONDS = 5
LEAST_FREE_BYTES = 64 << 20
LARGE_WAL_BYTES = 128 << 20
FEW_WATCHES = 8192
DAY = 24 * 3600
NETWORK_FILE_SYSTEMS = {"nfs", "nfs4", "cifs", "smbfs", "smb3", "afpfs", "9p", "fuse.sshfs"}
_PROBE = """
import sqlite3, cairnd.app, cairnd.storage.migrations as migrations
migrations.require_capable_sqlite()
print(sqlite3.sqlite_version)
"""


@dataclass
class Finding:
    check: str
    level: Level
    detail: str
    fix: str | None = None


def run(args: argparse.Namespace) -> int:
    with progress("Examining"):
        findings = list(_examine(locate()))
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


def _examine(places: Places) -> Iterator[Finding]:
    checks = (_program, _git, _folder, _disk, _daemon, _backups, _service, _agents, _watches, _log)
    for check in checks:
        try:
            yield from check(places)
        except (CairnError, OSError) as error:
            fix = "remove the cause that is named, then run `cairn doctor` again"
            yield Finding(check.__name__[1:], "error", str(error), fix)


def _program(_places: Places) -> Iterator[Finding]:
    probe = subprocess.run([sys.executable, "-P", "-c", _PROBE], capture_output=True, text=True)
    if probe.returncode:
        reason = probe.stderr.strip().rpartition("\n")[2]
        yield Finding("program", "error", reason, "reinstall cairnd, with Python 3.11 or later")
    else:
        versions = f"Python {sys.version.split()[0]}, SQLite {probe.stdout.strip()} with FTS5"
        yield Finding("program", "ok", f"Cairn {VERSION}, {versions}")


def _git(_places: Places) -> Iterator[Finding]:
    if not (found := shutil.which("git")):
        yield Finding("git", "warning", "without git, cited code is checked less", "install git")
        return
    top = next((str(f) for f in (Path.cwd(), *Path.cwd().parents) if has_git(str(f))), None)
    asked = top and subprocess.run(
        [found, "-C", top, "rev-parse", "--git-dir"],
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | {"LC_ALL": "C"},
    )
    if not (top and asked and asked.returncode):
        yield Finding("git", "ok", found)
        return
    complaint = asked.stderr.partition("\n")[0].removeprefix("fatal: ")
    fix = f"mend that, until `git status` works in {top}"
    if "safe.directory" in asked.stderr:
        fix = f"if you trust it, git config --global --add safe.directory {shlex.quote(top)}"
    yield Finding("git", "error", f"cited code cannot be checked: {complaint}", fix)


def _folder(places: Places) -> Iterator[Finding]:
    if not places.home.exists():
        nearest = _nearest_existing(places.home)
        if nearest.is_dir() and os.access(nearest, os.W_OK):
            yield Finding("folder", "ok", f"{places.home} will be made on first use")
        else:
            fix = "set CAIRN_HOME to a folder that you can write"
            yield Finding("folder", "error", f"{places.home} cannot be made", fix)
        return
    for folder in (places.home, places.socket.parent):
        if os.path.lexists(folder):
            require_own_folder(folder)
    # Not every file system lets a socket's mode be set, so its folder is checked instead.
    private = [*{places.home, places.socket.parent}, places.backups, places.log.parent]
    private += [*places.home.glob("cairn*.db*"), *places.backups.glob("*")]
    if exposed := [str(path) for path in private if path.exists() and path.stat().st_mode & 0o077]:
        fix = f"chmod go-rwx {shlex.join(exposed)}"
        yield Finding("folder", "error", f"others have access to {', '.join(exposed)}", fix)
    else:
        yield Finding("folder", "ok", f"{places.home} is yours alone")


def _disk(places: Places) -> Iterator[Finding]:
    import psutil

    folder = _nearest_existing(places.home)
    mounts = [m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint)]
    mount = max(mounts, key=lambda mount: len(mount.mountpoint), default=None)
    if mount and mount.fstype in NETWORK_FILE_SYSTEMS:
        detail = f"the data folder is on {mount.fstype}, where SQLite's locks are not safe"
        yield Finding("disk", "error", detail, "set CAIRN_HOME to a folder on a local disk")
    free = shutil.disk_usage(folder).free
    needed = LEAST_FREE_BYTES + (places.database.stat().st_size if places.database.exists() else 0)
    if free < needed:
        fix = f"free {(needed - free >> 20) + 1:,} MiB, so that writes and a backup fit"
        yield Finding("disk", "warning", f"only {free >> 20:,} MiB is free", fix)
    else:
        yield Finding("disk", "ok", f"{free >> 20:,} MiB free")


def _daemon(places: Places) -> Iterator[Finding]:
    if places.is_locked():
        try:
            with Client(places.home, start=False, timeout=ANSWER_SECONDS) as cairn:
                status = cairn.daemon.status()
                exposed = [] if version_difference(places) else _exposed_backups(cairn)
        except (DaemonUnavailable, OutcomeUnknown):
            yield Finding("daemon", "error", "it does not answer", places.why_silent())
            return
        running = f"cairnd {status['version']}, pid {status['pid']}"
        if difference := version_difference(places):
            yield Finding("daemon", "warning", f"{running}, is not {VERSION}", difference)
        else:
            yield Finding("daemon", "ok", running)
        if status["wal_bytes"] > LARGE_WAL_BYTES:
            fix = f"close any other program that has {places.database} open"
            yield Finding("daemon", "warning", f"the WAL is {status['wal_bytes'] >> 20} MiB", fix)
        if exposed:
            detail = "backups, and any copies of them, hold secrets that are now masked"
            yield Finding(
                "secrets", "warning", detail, f"cairn db backup && rm {shlex.join(exposed)}"
            )
        for root in status["roots"]:
            if not os.path.isdir(root):
                fix = f"if it has moved: cairn project move {shlex.quote(root)} NEW"
                yield Finding("checkouts", "warning", f"{root} is watched, but gone", fix)
    elif reason := places.noted_failure():
        fix = "remove that cause, then run `cairn start`"
        yield Finding("daemon", "warning", f"it last failed: {reason.splitlines()[0]}", fix)
    else:
        yield Finding("daemon", "ok", "not running; the next command starts it")
    if places.database.exists():
        yield _database(places)


def _exposed_backups(cairn: Client) -> list[str]:
    masking = cairn.db.masking()
    return masking["exposed_backups"] if masking["state"] == "done" else []


def _database(places: Places) -> Finding:
    found = check_database(places)
    if found["ok"]:
        return Finding("database", "ok", f"{found['path']}, schema {found['schema_version']}")
    if only_search_is_damaged(found):
        detail, _, fix = found["problems"][0].partition("; ")
        return Finding("database", "error", detail, fix)
    fix = "do not delete it; run `cairn db restore` with a backup, or `cairn db salvage`"
    if "upgrade Cairn" in found["problems"][0]:
        fix = "upgrade Cairn, or run `cairn db restore` with the backup from before the migration"
    return Finding("database", "error", f"{found['path']}: {found['problems'][0]}", fix)


def _backups(places: Places) -> Iterator[Finding]:
    for rescued in places.backups.glob("cairn-rescued-*.db"):
        detail = f"the database was deleted or replaced; what could be saved is in {rescued}"
        fix = f"cairn db restore {shlex.quote(str(rescued))}, or delete that file"
        yield Finding("backups", "warning", detail, fix)
    newest = max(places.backups.glob("*.db"), key=os.path.getmtime, default=None)
    if newest is None:
        yield Finding("backups", "ok", "none yet; the daemon makes one daily, unless turned off")
    elif not places.database.exists():
        fix = f"cairn db restore {shlex.quote(str(newest))}"
        yield Finding("backups", "warning", "there are backups, but no database", fix)
    elif (behind := places.database.stat().st_mtime - newest.stat().st_mtime) > 3 * DAY:
        detail = f"the newest is {behind // DAY:.0f} days older than the last change"
        yield Finding("backups", "warning", detail, "cairn db backup")
    else:
        yield Finding("backups", "ok", f"the newest is {newest}")


def _service(places: Places) -> Iterator[Finding]:
    if service.installed(places) is None:
        yield Finding("service", "ok", "none; `cairn service install` starts the daemon at login")
        return
    found = service.describe(service.MANAGERS[service.NATIVE], places)
    python, state, fix = found["python"], found["state"], "cairn service install"
    if not os.path.exists(python):
        yield Finding("service", "error", f"it runs {python}, which is gone", fix)
    elif state.startswith(("unknown", "failed")):
        yield Finding("service", "error", f"{found['manager']}: {state}", fix)
    elif not os.path.samefile(os.path.dirname(python), os.path.dirname(sys.executable)):
        yield Finding("service", "warning", f"it runs another installation, {python}", fix)
    else:
        yield Finding("service", "ok", f"{found['manager']}: {state}")


def _agents(places: Places) -> Iterator[Finding]:
    found = list(agent_statuses(places, "."))
    for each in found:
        for fault in each.faults:
            level: Level = "error" if fault.is_broken else "warning"
            yield Finding(each.agent, level, fault.detail, fault.fix)
        if (each.hooks or each.mcp) and not each.faults:
            yield Finding(each.agent, "ok", each.summary())
    if not any(each.hooks or each.mcp for each in found):
        yield Finding("agents", "ok", "none is connected; `cairn setup AGENT` connects one")


def _watches(_places: Places) -> Iterator[Finding]:
    limit = Path("/proc/sys/fs/inotify/max_user_watches")
    if limit.exists() and (watches := int(limit.read_text())) <= FEW_WATCHES:
        fix = "sudo sysctl fs.inotify.max_user_watches=524288"
        yield Finding(
            "watches", "warning", f"all your programs share {watches} inotify watches", fix
        )


def _log(places: Places) -> Iterator[Finding]:
    since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - DAY))
    lines = places.log.read_text("utf-8", "replace").splitlines() if places.log.exists() else []
    if errors := [line for line in lines if line[20:27] == " ERROR " and line >= since]:
        detail = f"errors in the last day: {len(errors)}; the last: {errors[-1][27:]}"
        yield Finding("log", "warning", detail, "read `cairn logs`")
    else:
        yield Finding("log", "ok", "no errors in the last day")


def _nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder.exists())
