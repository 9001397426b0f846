from cairn_agents.base import Agent


class OpenCode(Agent):
    name, title = "opencode", "OpenCode"

    tools = {
        "read_file": "read",
        "search_files": "grep glob",
        "write_file": "write",
        "edit_file": "edit",
        "execute_command": "shell bash",
    }
    path_keys = ("filePath",)

    instruction_names = ("AGENTS.md",)
    loads_nested_instructions = False


AGENT = OpenCode()
