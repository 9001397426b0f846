from cairn_agents.base import Agent


class Copilot(Agent):
    name, title = "copilot", "Copilot CLI"

    tools = {
        "read_file": "view",
        "search_files": "grep glob",
        "write_file": "create",
        "edit_file": "edit apply_patch",
        "execute_command": "bash",
    }

    instruction_names = ("AGENTS.md",)
    instruction_files = (".github/copilot-instructions.md",)
    rule_folder = ".github/instructions"


AGENT = Copilot()
