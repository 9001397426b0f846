"""An agent's hook: it gives its input to the daemon, and prints the answer.

Agents run it twice for each tool call. So `cairn setup` installs it as a script, `python -IS
hook.py AGENT HOME`, and it imports only modules that are written in C: `socket`, `json` and
`signal` would double its time. Users' settings hold its path, so it must not move.

It always exits with 0, because to most agents 2 means "block".
"""

import _json
import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys
import time

# With Python's own start, the process ends within two seconds.
DEADLINE_SECONDS = 1.8
REQUEST = (
    '{"jsonrpc":"2.0","id":1,"method":"hooks.forward",'
    '"params":{"agent":%s,"cwd":%s,"payload":%s,"ends_at":%f,"team_only":%s}}\n'
)


def main(agent: str, home: str) -> None:
    ends_at, payload = time.time() + DEADLINE_SECONDS, ""
    try:
        cwd = posix.getcwd()
    except OSError:  # It has been deleted.
        cwd = "/"
    try:
        try:
            # When the time is up, this raises a KeyboardInterrupt.
            _signal.signal(_signal.SIGALRM, _signal.default_int_handler)
            _signal.setitimer(_signal.ITIMER_REAL, DEADLINE_SECONDS)
            payload = sys.stdin.buffer.read().decode(errors="replace")
            output = _forward(f"{home}/cairn.sock", agent, cwd, payload, ends_at)
            _signal.setitimer(_signal.ITIMER_REAL, 0)
        except BaseException:
            _signal.setitimer(_signal.ITIMER_REAL, 0)
            sys.path.append(__file__.rsplit("/", 2)[0])  # Python's `-S` leaves it out.
            from cairn_client.hook_fallback import Fallback

            Fallback(cwd, ends_at - DEADLINE_SECONDS, ends_at).run(agent, home, payload)
        print(output, end="", flush=True)
    finally:
        posix._exit(0)  # Python's own clean-up would take a millisecond.


def _forward(socket_name: str, agent: str, cwd: str, payload: str, ends_at: float) -> str:
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(socket_name)
    texts = map(_json.encode_basestring_ascii, (agent, cwd, payload))
    in_ci = posix.environ.get(b"CI", b"").lower() not in (b"", b"0", b"false")
    connection.sendall((REQUEST % (*texts, ends_at, "true" if in_ci else "false")).encode())
    with open(connection.fileno(), "rb", closefd=False) as replies:
        reply = replies.readline().decode()
    # An error has no `output`, so it raises here.
    return _json.scanstring(reply.split('"output":"', 1)[1], 0)[0]


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
