import os
import pty
import select
import subprocess

from support.daemon import SCRIPTS


def at_a_terminal(daemon, project, arguments, *exchanges, **environment):
    """Runs `cairn`, and types each answer once its prompt has appeared."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [SCRIPTS / "cairn", *arguments],
        cwd=project.path,
        env=daemon.environment | {"NO_COLOR": "1"} | environment,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    )
    try:
        for prompt, answer in exchanges:
            screen = b""
            while prompt.encode() not in screen:
                assert select.select([ours], [], [], 60)[0], screen.decode()
                screen += os.read(ours, 1)
            os.write(ours, answer.encode())
        assert process.wait(60) == 0
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
