"""The stored and built-in definitions of pipelines and agents."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

from cairnd.feature.models import Deleted, Page, Paged
from cairnd.pipelines.rules.definitions import AgentDef, without_nulls
from cairnd.pipelines.rules.validation import DefinitionIssue, check_agent, check_pipeline, error
from cairnd.rpc.errors import NotFound, Refused
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import first_secret, mask

MAX_DEFINITION_CHARS = 256 * 1024

Json = dict[str, Any]


@dataclass(frozen=True)
class Catalog:
    """Definitions are kept as they were written, so that an export equals its import."""

    table: str
    key: str
    noun: str
    check_meaning: Callable[[Snapshot, Any], list[DefinitionIssue]]

    @cached_property
    def builtin(self) -> dict[str, Json]:
        text = (files("cairnd.pipelines") / "builtin" / f"{self.table}.json").read_text("utf-8")
        return {each[self.key]: each for each in json.loads(text)}

    def all(self, db: Snapshot) -> dict[str, Json]:
        rows = db.execute(f"SELECT {self.key}, definition_json FROM {self.table}").fetchall()
        return dict(sorted((self.builtin | {key: json.loads(text) for key, text in rows}).items()))

    def get(self, db: Snapshot, key: str) -> Json:
        text = db.value(f"SELECT definition_json FROM {self.table} WHERE {self.key} = ?", (key,))
        definition = json.loads(text) if text else self.builtin.get(key)
        if definition is None:
            known = ", ".join(self.all(db))
            raise NotFound(f"there is no {self.noun} {key!r}; choose from {known}")
        return definition

    def page(self, db: Snapshot, params: Paged) -> Page[Json]:
        rows = [each for key, each in self.all(db).items() if key > (params.cursor or "")]
        return params.page(rows, lambda each: each[self.key])

    def check(self, db: Snapshot, definition: Any) -> list[DefinitionIssue]:
        text = json.dumps(definition, ensure_ascii=False)
        if len(text) > MAX_DEFINITION_CHARS:
            return [error("", f"a definition may hold {MAX_DEFINITION_CHARS} characters")]
        issues = self.check_meaning(db, definition)
        if kind := first_secret(text):
            for issue in issues:
                issue.where, issue.message = mask(issue.where)[0], mask(issue.message)[0]
            issues.append(error("", f"holds a credential ({kind}); pass it in the environment"))
        return issues

    def store(self, tx: Transaction, definition: Json) -> None:
        key = definition[self.key]
        # An unchanged built-in stays built in, so that it follows later versions of Cairn.
        if definition == self.builtin.get(key):
            self.forget(tx, key)
        else:
            text = json.dumps(definition, ensure_ascii=False)
            tx.execute(f"INSERT OR REPLACE INTO {self.table} VALUES (?, ?)", (key, text))

    def forget(self, tx: Transaction, key: str) -> bool:
        return tx.execute(f"DELETE FROM {self.table} WHERE {self.key} = ?", (key,)).rowcount > 0

    def delete(self, tx: Transaction, key: str) -> Deleted:
        self.get(tx, key)
        if not self.forget(tx, key):
            raise Refused(f"the {self.noun} {key!r} is built in; save your own in its place")
        return Deleted()


def _check_pipeline(db: Snapshot, definition: Any) -> list[DefinitionIssue]:
    roster = {
        name: AgentDef.model_validate(without_nulls(agent))
        for name, agent in AGENTS.all(db).items()
    }
    return check_pipeline(definition, roster)


PIPELINES = Catalog("pipelines", "id", "pipeline", _check_pipeline)
AGENTS = Catalog("agents", "name", "agent", lambda _db, definition: check_agent(definition))


def agent_names(pipeline: Json) -> list[str]:
    return [phase["agent"] for phase in pipeline["phases"] if phase["kind"] == "agent"]
