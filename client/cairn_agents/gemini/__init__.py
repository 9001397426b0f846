from collections.abc import Iterator

from cairn_agents.base import HookedAgent, Json


class Gemini(HookedAgent):
    name, title = "gemini", "Gemini CLI"

    events = {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "BeforeTool": "before_tool",
        "AfterTool": "after_tool",
        "PreCompress": "compact",
        "AfterAgent": "stop",
    }

    hooks_file = user_servers_file = project_servers_file = ".gemini/settings.json"
    transcripts = ".gemini/tmp"
    home_variable = ("GEMINI_CLI_HOME", "")
    user_approval = "Start Gemini CLI again, in a folder that you have told it to trust."
    project_approval = "Trust this folder in Gemini CLI. It warns once about the new hooks."

    def hook_entries(self, command: str) -> Iterator[tuple[str, Json]]:
        entry = {"hooks": [{"type": "command", "command": command, "timeout": 5000}]}
        for event in self.events:
            yield event, {"matcher": "manual", **entry} if event == "PreCompress" else entry

    def event_of(self, payload: Json) -> str | None:
        event = super().event_of(payload)
        # With the trigger `auto` it comes before every request, compressed or not.
        return None if event == "PreCompress" and payload.get("trigger") != "manual" else event

    def decision(self, event: str, effect: str, reason: str) -> Json:
        return {"decision": effect, "reason": reason}


AGENT = Gemini()
