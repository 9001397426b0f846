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


def anthropic_events(block):
    if is_call := block["type"] == "tool_use":
        opening = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        opening, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    message |= {"model": "claude-sonnet-4-5", "content": [], "usage": usage}
    ending = {"stop_reason": "tool_use" if is_call else "end_turn"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": opening},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]


# By the end of the path that the agent posts to.
APIS = {
    "/responses": codex_events,
    ":streamGenerateContent": gemini_events,
    "/messages": anthropic_events,
}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        events = next((each for ending, each in APIS.items() if path.endswith(ending)), None)
        if events is None:
            self.send_error(404)
        elif events is anthropic_events and not body.get("tools"):  # Such as for a title.
            self._stream(events({"type": "text", "text": "Tidying up"}))
        elif reply := self._next_reply(body):
            self._stream(events(reply))
        else:
            self.send_error(400, "the script has run out")

    def _next_reply(self, request):
        folder = Path(sys.argv[1])
        # Codex's subagents run beside their parent, so they have files of their own.
        if "x-openai-subagent" in self.headers:
            folder /= "subagent"
        with (folder / "requests.jsonl").open("a") as requests:
            print(json.dumps(request), file=requests)
        script = json.loads((folder / "script.json").read_text())
        (folder / "script.json").write_text(json.dumps(script[1:]))
        return script[0] if script else None

    def _stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_arguments):
        pass


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, f"not in a namespace of its own: {socket.if_nameindex()}"
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.run(sys.argv[2:]).returncode)
