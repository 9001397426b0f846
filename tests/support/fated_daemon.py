"""The real daemon, which is killed or runs out of disk just after it changes a chosen file."""

import os
import resource
import signal
import sys

from cairnd.main import main


def fated(fate, ending):
    """The command for a daemon whose `fate` is `kill` or `fill`.

    It strikes once a file whose name has that ending is put in place or taken away. With the
    ending `drafted` it strikes earlier, once a draft or its folder is synced.
    """
    return [sys.executable, "-P", __file__, fate, ending]


def _strike_after(change, fate, ending):
    def changed(*arguments, **options):
        change(*arguments, **options)
        names = ["drafted"] if change.__name__ == "fsync" else map(str, arguments)
        if any(name.endswith(ending) for name in names):
            if fate == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            # Records fit under this limit on a file's size, and the database does not.
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))

    setattr(os, change.__name__, changed)


if __name__ == "__main__":
    arguments = sys.argv.pop(1), sys.argv.pop(1)
    for change in (os.link, os.rename, os.replace, os.unlink, os.fsync):
        _strike_after(change, *arguments)
    sys.exit(main())
