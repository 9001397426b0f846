"""The saved and built-in definitions of pipelines and agents: `pipelines.*` and `agents.*`."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

from pydantic import Field

from cairnd.feature.declare import Methods
from cairnd.feature.models import Deleted, Page, Paged, Params, Result, Row
from cairnd.feature.setting_names import TIMEOUT_SETTING
from cairnd.pipelines.rules.definitions import AgentDef, PipelineDef, without_nulls
from cairnd.pipelines.rules.validation import (
    DefinitionIssue,
    check_agent,
    check_pipeline,
    error,
    has_errors,
    warning,
    without_timeout,
)
from cairnd.rpc.errors import Conflict, NotFound, Refused
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import first_secret, mask

MAX_DEFINITION_CHARS = 256 * 1024

Json = dict[str, Any]
methods = Methods()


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


def default_timeout_ms(db: Snapshot) -> int | None:
    minutes = json.loads(
        db.value("SELECT value FROM app_settings WHERE key = ?", (TIMEOUT_SETTING,)) or "0"
    )
    return math.ceil(minutes * 60_000) if isinstance(minutes, int | float) and minutes > 0 else None


class SavedDefinition(Row):
    """A `Row`, so that an idempotency receipt holds the definition's key and not its text."""

    key_field = "key"
    call_fields = ("issues",)

    key: str = Field(default="", exclude=True)
    ok: bool
    issues: list[DefinitionIssue]
    value: Json | None = Field(default=None, description="The definition, if it was saved.")

    @classmethod
    def fetch(cls, db: Snapshot, key: str) -> Json:
        table, _, name = key.partition(":")
        if not name:
            return {"ok": False}
        catalog = PIPELINES if table == PIPELINES.table else AGENTS
        return {"key": key, "ok": True, "value": catalog.get(db, name)}


class SavedDefinitions(Result):
    ok: bool
    issues: list[DefinitionIssue] = Field(
        description="Each `where` starts with the definition's index."
    )
    saved: list[str]


class FoundDefinition(Result):
    value: Json


class SavePipeline(Params):
    pipeline: Json


class SaveMany(Params):
    dry_run: bool = Field(default=False, description="Only report the issues.")


class SavePipelines(SaveMany):
    pipelines: list[Any] = Field(max_length=1000)


class ByPipelineId(Params):
    id: str


class SaveAgent(Params):
    agent: Json


class SaveAgents(SaveMany):
    agents: list[Any] = Field(max_length=1000)


class ByAgentName(Params):
    name: str


@methods.write("pipelines.save")
def save_pipeline(tx: Transaction, params: SavePipeline) -> SavedDefinition:
    """Create or replace a pipeline. Every issue is reported at once, and any error blocks it."""
    return _save(PIPELINES, tx, params.pipeline)


@methods.write("pipelines.save_many")
def save_pipelines(tx: Transaction, params: SavePipelines) -> SavedDefinitions:
    """Import pipelines: all of them, or none if any has an error."""
    result = _save_many(PIPELINES, tx, params.pipelines, params.dry_run)
    if result.ok and default_timeout_ms(tx) is None:
        for index, pipeline in enumerate(params.pipelines):
            if names := without_timeout(PipelineDef.model_validate(without_nulls(pipeline))):
                message = (
                    f"nothing limits the time of {', '.join(names)}; give each a timeoutMs,"
                    f" or set a default with `cairn config set {TIMEOUT_SETTING} 20`"
                )
                result.issues.append(warning(f"[{index}].phases", message))
    return result


@methods.read("pipelines.get")
def get_pipeline(db: Snapshot, params: ByPipelineId) -> FoundDefinition:
    """One pipeline's definition."""
    return FoundDefinition(value=PIPELINES.get(db, params.id))


@methods.read("pipelines.list")
def list_pipelines(db: Snapshot, params: Paged) -> Page[Json]:
    """The saved and built-in pipelines by id, each as it was written."""
    return PIPELINES.page(db, params)


@methods.write("pipelines.delete")
def delete_pipeline(tx: Transaction, params: ByPipelineId) -> Deleted:
    """Delete a pipeline. Its runs stay, and a built-in that it replaced comes back."""
    return PIPELINES.delete(tx, params.id)


@methods.write("agents.save")
def save_agent(tx: Transaction, params: SaveAgent) -> SavedDefinition:
    """Create or replace an agent of the roster. Any error blocks it."""
    return _save(AGENTS, tx, params.agent)


@methods.write("agents.save_many")
def save_agents(tx: Transaction, params: SaveAgents) -> SavedDefinitions:
    """Import a roster: all of its agents, or none if any has an error."""
    return _save_many(AGENTS, tx, params.agents, params.dry_run)


@methods.read("agents.get")
def get_agent(db: Snapshot, params: ByAgentName) -> FoundDefinition:
    """One agent's definition."""
    return FoundDefinition(value=AGENTS.get(db, params.name))


@methods.read("agents.list")
def list_agents(db: Snapshot, params: Paged) -> Page[Json]:
    """The saved and built-in agents by name, each as it was written."""
    return AGENTS.page(db, params)


@methods.write("agents.delete")
def delete_agent(tx: Transaction, params: ByAgentName) -> Deleted:
    """Delete an agent that no pipeline uses. A built-in that it replaced comes back."""
    deleted = AGENTS.delete(tx, params.name)
    users = [key for key, each in PIPELINES.all(tx).items() if params.name in agent_names(each)]
    if users and params.name not in AGENTS.builtin:
        raise Conflict(f"{params.name!r} is used by {', '.join(users)}; change those first")
    return deleted


def _save(catalog: Catalog, tx: Transaction, definition: Json) -> SavedDefinition:
    issues = catalog.check(tx, definition)
    if has_errors(issues):
        return SavedDefinition(ok=False, issues=issues)
    catalog.store(tx, definition)
    return SavedDefinition.load(tx, f"{catalog.table}:{definition[catalog.key]}", issues=issues)


def _save_many(
    catalog: Catalog, tx: Transaction, definitions: list[Any], dry_run: bool
) -> SavedDefinitions:
    issues, seen = [], set()
    for index, definition in enumerate(definitions):
        found = catalog.check(tx, definition)
        key = definition.get(catalog.key) if isinstance(definition, dict) else None
        if isinstance(key, str):
            if key in seen:
                found.append(error(catalog.key, f"another {catalog.noun} in the list has it too"))
            seen.add(key)
        for issue in found:
            issue.where = f"[{index}].{issue.where}".removesuffix(".")
        issues += found
    ok = not has_errors(issues)
    saved = definitions if ok and not dry_run else []
    for definition in saved:
        catalog.store(tx, definition)
    return SavedDefinitions(ok=ok, issues=issues, saved=[each[catalog.key] for each in saved])
