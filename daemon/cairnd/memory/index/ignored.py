"""What git ignores. Git itself is asked, because it has three kinds of ignore file and an index."""

from collections.abc import Collection
from contextlib import suppress

from cairnd.memory.evidence.errors import NoAnswer, Unverifiable
from cairnd.memory.evidence.git import Git, repository_state
from cairnd.memory.files import UNTRUSTED, path_state
from cairnd.memory.layout import is_within

SECONDS = 30


class IgnoredPaths:
    """Git's answers. They are kept, because without a journal every search begins with a sweep."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._repository = repository_state(root)
        self._answers: dict[str, bool] = {}
        # The state of each `.gitignore` that an answer rests on, by folder, also of an absent one.
        self._rules: dict[str, str] = {}

    def among(self, paths: Collection[str]) -> set[str]:
        new = [path for path in paths if path not in self._answers]
        for folder in new:
            while folder and (folder := folder.rpartition("/")[0]) not in self._rules:
                self._rules[folder] = self._rules_in(folder)
        ignored = ignored_among(self._root, new)
        self._answers.update((path, path in ignored) for path in new)
        return {path for path in paths if self._answers[path]}

    def forget(self, places: Collection[str]) -> None:
        """Ask git again about these paths and all that is under them."""
        self._answers = {k: v for k, v in self._answers.items() if not is_within(k, places)}
        self._rules = {k: v for k, v in self._rules.items() if not is_within(k, places)}

    def shrink(self, files: Collection[str]) -> None:
        """Keep only what is ignored, and these files. No later sweep relies on what is left."""
        self._answers = {k: v for k, v in self._answers.items() if v or k in files}
        self._rules = {"": UNTRUSTED}

    def renewed(self) -> "IgnoredPaths":
        """A copy with the answers that still hold. An abandoned scan may be using this one."""
        fresh, answers, rules = IgnoredPaths(self._root), self._answers.copy(), self._rules.copy()
        if fresh._repository == self._repository and all(
            UNTRUSTED != state == self._rules_in(folder) for folder, state in rules.items()
        ):
            fresh._answers, fresh._rules = answers, rules
        return fresh

    def _rules_in(self, folder: str) -> str:
        return path_state(f"{self._root}/{folder}/.gitignore")


def ignored_among(root: str, paths: Collection[str]) -> set[str]:
    """Nothing is ignored outside a repository, or when git gives no answer."""
    if paths:
        with suppress(Unverifiable, NoAnswer):
            return Git(root, SECONDS).ignored(paths)
    return set()
