"""The files in which coding agents keep their instructions, and which agent loads which."""

import posixpath

# In any folder, each for the files in and under that folder.
INSTRUCTION_NAMES = {
    "AGENTS.md": ("codex", "copilot", "cursor", "opencode"),
    "CLAUDE.md": ("claude",),
    "CLAUDE.local.md": ("claude",),
    "GEMINI.md": ("gemini",),
}
# At the top of the checkout only.
INSTRUCTION_FILES = {
    ".claude/CLAUDE.md": ("claude",),
    ".github/copilot-instructions.md": ("copilot",),
    ".cursorrules": ("cursor",),
}
RULE_FOLDERS = {
    ".claude/rules": "claude",
    ".cursor/rules": "cursor",
    ".github/instructions": "copilot",
}
# These look for instructions from the top down to the folder that they start in, and no deeper.
_TOP_ONLY = ("codex", "opencode")
# These follow `@docs/style.md` in their instructions.
IMPORTING = ("claude", "gemini")


def agents_loading(note: str, file: str, *, applies: bool) -> set[str]:
    """The agents that have read `note` by themselves once they work on `file`.

    For a rule, `applies` says that its globs cover the file, or that it is for all files.
    """
    folder, name = posixpath.split(note)
    if note in INSTRUCTION_FILES:
        return {*INSTRUCTION_FILES[note]}
    for rules, agent in RULE_FOLDERS.items():
        if f"/{rules}/" in f"/{note}":
            return {agent} if applies else set()
    if folder and not f"{file}/".startswith(f"{folder}/"):
        return set()
    return {a for a in INSTRUCTION_NAMES.get(name, ()) if not (folder and a in _TOP_ONLY)}
