"""Runs an agent beside a scripted model: `scripted_model.py FOLDER COMMAND...`.

It must start in a network namespace of its own. Each turn that the agent asks for takes the first
reply out of FOLDER/script.json, and its request is appended to FOLDER/requests.jsonl.
"""

import json
import socket
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8931  # Nothing else lives in the namespace.
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 50


def codex_events(item):
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def gemini_events(part):
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {
        "promptTokenCount": INPUT_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    return [{"candidates": [candidate], "usageMetadata": usage}]


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_codex = self.path.endswith("/responses")
        if not is_codex and "streamGenerateContent" not in self.path:
            self.send_error(404)
            return
        folder = Path(sys.argv[1])
        with (folder / "requests.jsonl").open("a") as requests:
            print(json.dumps(body), file=requests)
        script = json.loads((folder / "script.json").read_text())
        if not script:
            self.send_error(400, "the script has run out")
            return
        (folder / "script.json").write_text(json.dumps(script[1:]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in (codex_events if is_codex else gemini_events)(script[0]):
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_arguments):
        pass


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, f"not in a namespace of its own: {socket.if_nameindex()}"
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.run(sys.argv[2:]).returncode)
