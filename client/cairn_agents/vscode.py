from cairn_agents.base import Agent


class VSCode(Agent):
    name, title = "vscode", "VS Code"

    tools = {
        "list_directory": "list_dir",
        "search_files": "grep_search",
        "write_file": "create_file",
        "edit_file": "replace_string_in_file",
        "execute_command": "run_in_terminal",
    }
    path_keys, glob_keys = ("filePath",), ("includePattern",)

    project_servers_file, servers_key = ".vscode/mcp.json", "servers"
    is_editor = True
    by_hand_key = "vscode"


AGENT = VSCode()
