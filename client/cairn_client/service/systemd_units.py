"""systemd user units."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cairn_client.errors import CairnError
from cairn_client.service.supervisor import Supervisor, run_tool
from cairn_common.places import Places

SERVICE, SOCKET = "cairnd.service", "cairnd.socket"


class Systemd(Supervisor):
    name = "systemd"

    def files(self, command: Sequence[str], places: Places) -> dict[Path, bytes]:
        configured = os.environ.get("XDG_CONFIG_HOME", "")
        folder = Path(configured if os.path.isabs(configured) else Path.home() / ".config")
        if re.search(r"""["'\\$]""", command[0]):
            # systemd refuses these in a program's name, but takes them in an argument.
            command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]
        service = self._filled(
            SERVICE,
            ExecStart=" ".join(_quoted(word).replace("$", "$$") for word in command),
            Environment=_quoted(f"CAIRN_HOME={places.home}"),
        )
        socket = self._filled(SOCKET, ListenStream=_literal(str(places.socket)))
        return {
            folder / "systemd/user" / SERVICE: service,
            folder / "systemd/user" / SOCKET: socket,
        }

    def serves(self, file: Path, places: Places) -> bool:
        return _quoted(f"CAIRN_HOME={places.home}") in file.read_text("utf-8")

    def enable(self, files: Sequence[Path]) -> None:
        _systemctl("daemon-reload")
        _systemctl("enable", SOCKET, SERVICE)
        _systemctl("restart", SOCKET)  # An earlier installation may listen on another path.
        self.start()

    def disable(self) -> None:
        _systemctl("disable", "--now", SERVICE, SOCKET)

    def start(self) -> None:
        with suppress(CairnError):
            _systemctl("reset-failed", SERVICE, SOCKET)
        _systemctl("start", SERVICE)

    def state(self) -> str:
        return _systemctl("show", "--property=ActiveState", "--value", SERVICE)

    def forget(self) -> None:
        _systemctl("daemon-reload")

    def _filled(self, unit: str, **values: str) -> bytes:
        lines = []
        for line in self.shipped(unit).decode().splitlines():
            key = line.partition("=")[0]
            lines.append(f"{key}={values[key]}\n" if key in values else f"{line}\n")
        return "".join(lines).encode()


def _literal(text: str) -> str:
    if re.search("[\0-\x1f\x7f\ud800-\udfff]", text):
        raise CairnError(f"a unit file cannot hold {text!r}; use a path of printable UTF-8")
    return text.replace("%", "%%")


def _quoted(text: str) -> str:
    return '"' + _literal(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _systemctl(*arguments: str) -> str:
    # cron sets no XDG_RUNTIME_DIR, and systemctl finds the user's manager through it.
    defaults = {"XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}"}
    return run_tool("systemctl", "--user", *arguments, defaults=defaults)
