"""A launchd agent."""

import os
import plistlib
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from xml.parsers.expat import ExpatError

from cairn_client.errors import CairnError
from cairn_client.service.supervisor import Supervisor, run_tool
from cairn_common.places import Places

LABEL = "local.cairnd"
DOMAIN = f"gui/{os.getuid()}"


class Launchd(Supervisor):
    name = "launchd"

    def files(self, command: Sequence[str], places: Places) -> dict[Path, bytes]:
        agent = plistlib.loads(self.shipped(f"{LABEL}.plist"))
        agent["ProgramArguments"] = list(command)
        agent["EnvironmentVariables"] = {"CAIRN_HOME": str(places.home)}
        try:
            return {Path.home() / f"Library/LaunchAgents/{LABEL}.plist": plistlib.dumps(agent)}
        except ValueError:
            raise CairnError("a plist cannot hold these paths; use printable UTF-8") from None

    def serves(self, file: Path, places: Places) -> bool:
        try:
            agent = plistlib.loads(file.read_bytes())
        except ExpatError:
            return False
        return bool(agent["EnvironmentVariables"]["CAIRN_HOME"] == str(places.home))

    def enable(self, files: Sequence[Path]) -> None:
        with suppress(CairnError):
            self.disable()
        run_tool("launchctl", "bootstrap", DOMAIN, str(files[0]))

    def disable(self) -> None:
        run_tool("launchctl", "bootout", f"{DOMAIN}/{LABEL}")

    def start(self) -> None:
        run_tool("launchctl", "kickstart", f"{DOMAIN}/{LABEL}")

    def state(self) -> str:
        found = re.search(r"state = (.+)", run_tool("launchctl", "print", f"{DOMAIN}/{LABEL}"))
        return found[1] if found else "unknown"
