"""Which agent loads which instruction file by itself."""

import posixpath
import re

from cairn_agents import AGENTS
from cairn_agents.base import Agent

_AGENTS = AGENTS.values()
# In any folder, each for the files in and under that folder.
INSTRUCTION_NAMES = sorted({name for agent in _AGENTS for name in agent.instruction_names})
# At the top of the checkout only.
INSTRUCTION_FILES = sorted({file for agent in _AGENTS for file in agent.instruction_files})
RULE_FOLDERS = {agent.rule_folder: agent for agent in _AGENTS if agent.rule_folder}
IMPORTING = {agent.name for agent in _AGENTS if agent.follows_imports}

# Skills, subagents, commands and rules, also of agents that Cairn has no hooks for.
_TOOLS = "agents?|claude|codex|cursor|gemini|github|opencode|windsurf|roo|kilocode|continue|amazonq"
_KINDS = "agents?|commands?|prompts|rules[\\w-]*|instructions|chatmodes"
_OTHER_NAMES = r"agents?\.md|agents\.(?:override|local)\.md|(?:qwen|warp|crush)\.md"
_INSTRUCTIONS = re.compile(
    rf"(?:^|/)(?:{'|'.join(map(re.escape, INSTRUCTION_NAMES + INSTRUCTION_FILES))}|{_OTHER_NAMES}"
    r"|\.(?:windsurf|cline|roo|)rules|\.goosehints|\.junie/guidelines\.md"
    rf"|\.(?:{_TOOLS})/(?:skills?/.+/skill\.md|(?:{_KINDS})/.+\.mdc?)"
    r"|\.(?:clinerules|kiro/steering|windsurf/workflows)/.+\.md|\.gemini/commands/.+\.toml)$",
    re.IGNORECASE,
)


def is_instruction_file(path: str) -> bool:
    """Whether some agent takes it for instructions."""
    if not path.lower().endswith((".md", ".mdc", "rules", "hints", ".toml")):
        return False
    # `docs/agents.md` is a page about agents.
    is_page = path.islower() and re.search(r"(?:^|/)(?:docs?|content|src|website)/[^.]*\.md$", path)
    return not is_page and _INSTRUCTIONS.search(path) is not None


def is_loaded_at_start(path: str) -> bool:
    """Unlike a skill or a command, which is often written for any project."""
    return posixpath.basename(path) in INSTRUCTION_NAMES or path in INSTRUCTION_FILES


def agent_of_rule(note: str) -> Agent | None:
    return next((a for folder, a in RULE_FOLDERS.items() if f"/{folder}/" in f"/{note}"), None)


def agents_loading(note: str, file: str, *, applies: bool) -> set[str]:
    """The agents that have read `note` by themselves once they work on `file`.

    For a rule, `applies` says that its globs cover the file, or that it is for all files.
    """
    folder, name = posixpath.split(note)
    if note in INSTRUCTION_FILES:
        return {agent.name for agent in _AGENTS if note in agent.instruction_files}
    if owner := agent_of_rule(note):
        return {owner.name} if applies else set()
    if folder and not f"{file}/".startswith(f"{folder}/"):
        return set()
    readers = [agent for agent in _AGENTS if name in agent.instruction_names]
    return {agent.name for agent in readers if agent.loads_nested_instructions or not folder}
