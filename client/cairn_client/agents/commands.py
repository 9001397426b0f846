"""The command lines that go into an agent's settings, spelled so that they outlast an upgrade."""

import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from cairn_agents.base import HookedAgent
from cairn_client import hook as hook_script
from cairn_client.hook_fallback import PROBE
from cairn_client.installation import names_version, program, unversioned
from cairn_common.places import Places

# A teammate may have no Cairn, or one from before hooks, whose usage error would block the agent.
_NEVER_FAIL = " 2>/dev/null || true"
_OR = " 2>/dev/null || "
_WORD = r"""(?:'[^']*'|"'"|[^\s'";&|()])+"""


def project_hook(agent: HookedAgent) -> str:
    return f"cairn hook {agent.name}{_NEVER_FAIL}"


def user_hook(agent: HookedAgent, places: Places) -> str:
    """Each part runs only if the one before it could not start."""
    python, script = unversioned(sys.executable), unversioned(hook_script.__file__)
    cairn = program()
    parts = [
        [python, "-IS", script, agent.name, places.home_name],
        # The script's path names a version of Python, so it can be gone while `cairn` still works.
        [*cairn, "hook", agent.name, "--home", places.home_name],
        ["/bin/sh", str(_alarm(agent, places))],
    ]
    if names_version(python) and not names_version(cairn[0]):
        del parts[0]  # An upgrade may leave that version in place, and it would go on running.
    return _OR.join(map(shlex.join, parts)) + _NEVER_FAIL


def is_hook(agent: HookedAgent, command: str) -> bool:
    return bool(re.search(rf"cairn(?:_client)?['\"]? hook {agent.name}\b", command))


def with_users_text(agent: HookedAgent, installed: str, new: str) -> str | None:
    """`new`, with what the user has put before and after the command of any `cairn setup`.

    None if they have changed that command itself.
    """
    either = re.escape(_OR)
    ours = (
        rf"(?:{_WORD} -IS {_WORD} {agent.name} {_WORD}{either})?"
        rf"{_WORD}(?: -P -m cairn_client)? hook {agent.name}(?: --home {_WORD})?"
        rf"(?:{either}/bin/sh {_WORD})?{re.escape(_NEVER_FAIL)}"
    )
    if (found := re.search(ours, installed)) is None:
        return None
    before, after = installed[: found.start()], installed[found.end() :]
    return None if "hook.py" in before else before + new + after


def arm_alarm(agent: HookedAgent, places: Places) -> None:
    """Write the script that tells the user when a hook cannot start. It needs no Python."""
    text = (
        "Cairn's hook cannot start, so its permission rules and memory are not applied."
        f" Reinstall Cairn, then run `cairn setup {agent.name}`."
    )
    alarm = _alarm(agent, places)
    told = shlex.quote(f"{alarm}.told")
    places.prepare()
    alarm.write_text(
        "# The last resort of a hook. It speaks once, and again only if a hook has run since.\n"
        f"read -r input; [ \"$input\" = '{PROBE}' ] && exit\n"
        f"[ {shlex.quote(agent.run_note(places.home_name))} -nt {told} ] && rmdir {told}\n"
        f"mkdir {told} && printf %s {shlex.quote(agent.reply('', {'notice': text}))}\n",
        "utf-8",
    )
    with suppress(OSError):
        os.rmdir(f"{alarm}.told")


def _alarm(agent: HookedAgent, places: Places) -> Path:
    return places.home / f"no-hook-{agent.name}.sh"
