from cairn_agents.base import Agent


class Droid(Agent):
    name, title = "droid", "Droid"

    tools = {"write_file": "Create", "edit_file": "ApplyPatch", "execute_command": "Execute"}
    patch_tools = ("ApplyPatch",)

    # It prints what Claude Code does.
    preset = [
        *("droid", "exec", "--output-format", "json", "--cwd", "{directory}"),
        ["{if_writes}", "--auto", "low"],
        ["-m", "{model}"],
        ["-r", "{effort}"],
        # Not `--enabled-tools`: that switches more tools on, and restricts none.
        ["--restrict-tools", "{tools}"],
        ["--disabled-tools", "{disabled_tools}"],
        ["--session-id", "{session_id}"],
        *("-f", "{prompt_file}"),
    ]


AGENT = Droid()
