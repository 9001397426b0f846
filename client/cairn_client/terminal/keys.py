"""Asking for one key, or for a line, at a terminal."""

import os
import sys
import termios
import tty

from cairn_client.terminal.output import styled

# Space is what a pager takes for "next", and Ctrl-D or a closed terminal quits.
_SAME_AS = {" ": "n", "\x04": "q", "": "q"}


def read_key(keys: dict[str, str]) -> str:
    terminal = sys.stdin.fileno()
    settings = termios.tcgetattr(terminal)
    try:
        # This also drops what was typed ahead, so no key decides a thing that was not yet shown.
        tty.setcbreak(terminal)
        menu = "  ".join(f"{styled(key, 'bold', 'cyan')} {name}" for key, name in keys.items())
        print(f"\n{menu} > ", end="", flush=True)
        key = None
        while key not in keys:
            # An arrow key comes as several bytes at once, and so matches nothing.
            typed = os.read(terminal, 32).decode(errors="replace")
            key = _SAME_AS.get(typed, typed)
    finally:
        termios.tcsetattr(terminal, termios.TCSADRAIN, settings)
    print(keys[key], flush=True)
    return key


def read_line(prompt: str) -> str:
    print(prompt, end="", flush=True)
    return sys.stdin.readline().strip()
