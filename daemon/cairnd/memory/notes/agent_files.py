"""Which agent loads which instruction file by itself."""

import os
import posixpath
import re
from collections.abc import Collection

from cairn_agents import AGENTS
from cairn_agents.base import Agent
from cairnd.memory.layout import MEMORY

_AGENTS = AGENTS.values()
# In any folder, each for the files in and under that folder.
INSTRUCTION_NAMES = sorted({name for agent in _AGENTS for name in agent.instruction_names})
# At the top of the checkout only.
INSTRUCTION_FILES = sorted(
    {file for a in _AGENTS for file in (*a.instruction_files, *a.fallback_instructions)}
    - {*INSTRUCTION_NAMES}
)
RULE_FOLDERS = {agent.rule_folder: agent for agent in _AGENTS if agent.rule_folder}

# Skills, subagents, commands and rules, also of agents that Cairn has no hooks for.
_TOOLS = "agents?|claude|codex|cursor|gemini|github|opencode|windsurf|roo|kilocode|continue|amazonq"
_KINDS = "agents?|commands?|prompts|rules[\\w-]*|instructions|chatmodes"
_OTHER_NAMES = r"agents?\.md|agents\.(?:override|local)\.md|(?-i:QWEN|WARP|CRUSH)\.md"
_INSTRUCTIONS = re.compile(
    rf"(?:^|/)(?:{'|'.join(map(re.escape, INSTRUCTION_NAMES + INSTRUCTION_FILES))}|{_OTHER_NAMES}"
    r"|\.(?:windsurf|cline|roo|)rules|\.goosehints|\.junie/guidelines\.md"
    rf"|\.(?:{_TOOLS})/(?:skills?/.+/skill\.md|(?:{_KINDS})/.+\.mdc?)"
    r"|\.(?:clinerules|kiro/steering|windsurf/workflows)/.+\.md"
    r"|\.(?:gemini/commands|codex/agents)/.+\.toml)$",
    re.IGNORECASE,
)


_SUFFIXES = (".md", ".mdc", "rules", "hints", ".toml")
_STEMS = ("agent", "qwen", "warp", "crush", *map(str.lower, INSTRUCTION_NAMES))


def instruction_files_among(paths: Collection[str]) -> list[str]:
    """Quick for all the files of a large checkout, most of which fail at their suffix."""
    likely = [path for path in paths if path.lower().endswith(_SUFFIXES)]
    return [*filter(is_instruction_file, likely)]


def is_instruction_file(path: str) -> bool:
    """Whether some agent takes it for instructions."""
    name = path.rpartition("/")[2].lower()
    is_hidden = "/." in f"/{path}" and not path.startswith(MEMORY)
    if not (name.endswith(_SUFFIXES) and (is_hidden or name.startswith(_STEMS))):
        return False
    # `docs/agents.md` is a page about agents.
    is_page = path.islower() and re.search(r"(?:^|/)(?:docs?|content|src|website)/[^.]*\.md$", path)
    return not is_page and _INSTRUCTIONS.search(path) is not None


def is_agents_folder(path: str) -> bool:
    """Such as `.claude/rules`. An agent looks there whether or not the project has it."""
    return re.fullmatch(rf"\.(?:{_TOOLS}|kiro)(?:/[\w-]+)?/?", path) is not None


def is_procedure(path: str) -> bool:
    """A skill, a command or a subagent."""
    return bool(re.search(rf"(?:^|/)\.(?:{_TOOLS})/(?:skills?|commands?|prompts|agents?)/", path))


def is_loaded_at_start(path: str) -> bool:
    """Unlike a skill or a command, which is often written for any project."""
    return posixpath.basename(path) in INSTRUCTION_NAMES or path in INSTRUCTION_FILES


def agent_of_rule(note: str) -> Agent | None:
    return next((a for folder, a in RULE_FOLDERS.items() if f"/{folder}/" in f"/{note}"), None)


def follows_imports(agent: str, note: str) -> bool:
    its = AGENTS[agent]
    return its.follows_imports and posixpath.basename(note) not in its.names_without_imports


def agents_loading(root: str, note: str, file: str, *, applies: bool) -> set[str]:
    """The agents that have read `note` by themselves once they work on `file`.

    For a rule, `applies` says that its globs cover the file, or that it is for all files.
    """
    if note not in INSTRUCTION_FILES and (owner := agent_of_rule(note)):
        return {owner.name} if applies and note.endswith(owner.rule_suffix) else set()
    folder, name = posixpath.split(note)
    covers = not folder or f"{file}/".startswith(f"{folder}/")

    def loads(agent: Agent) -> bool:
        names, files = agent.instruction_names, agent.instruction_files
        if agent.fallback_instructions and not any(
            os.path.exists(f"{root}/{own}") for own in (*names, *files)
        ):
            names = files = (*names, *agent.fallback_instructions)
        is_in_reach = covers and (agent.loads_nested_instructions or not folder)
        return note in files or (name in names and is_in_reach)

    return {agent.name for agent in _AGENTS if loads(agent)}
