"""Prompts: text that a person keeps for use in any client."""

from typing import Annotated

from pydantic import Field

from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Deleted, Page, Paged, Params, Row
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.workbench.credentials import refuse_credentials
from cairnd.workbench.events import Change, announce
from cairnd.workbench.fields import Name, UpdateParams
from cairnd.workbench.paging import page_by_id
from cairnd.workbench.search.word_parts import word_parts

methods = Methods()

PromptText = Annotated[str, Field(min_length=1, max_length=10_000)]


class Prompt(Row):
    table = "prompts"
    noun = "prompt"

    id: int
    title: str
    content: str
    created_at: str
    updated_at: str


class NewPrompt(Params):
    title: Name
    content: PromptText


class PromptChanges(UpdateParams):
    title: Name | None = None
    content: PromptText | None = None


@methods.write("prompts.create")
def create_prompt(tx: Transaction, params: NewPrompt) -> Prompt:
    """Save a prompt. One that holds a credential is refused."""
    refuse_credentials(params.model_dump())
    return _saved(tx, tx.insert("prompts", **params.model_dump()), "created")


@methods.read("prompts.get")
def get_prompt(db: Snapshot, params: ById) -> Prompt:
    """Read one prompt."""
    return Prompt.load(db, params.id)


@methods.read("prompts.list")
def list_prompts(db: Snapshot, params: Paged) -> Page[Prompt]:
    """List prompts, oldest first. `history.search` finds them by their words."""
    return page_by_id(db, params, Prompt, {})


@methods.write("prompts.update")
def update_prompt(tx: Transaction, params: PromptChanges) -> Prompt:
    """Change a prompt's title or content."""
    refuse_credentials(params.changes())
    tx.update("prompts", params.id, **params.changes())
    return _saved(tx, params.id, "updated")


@methods.write("prompts.delete")
def delete_prompt(tx: Transaction, params: ById) -> Deleted:
    """Delete a prompt."""
    Prompt.load(tx, params.id)
    tx.execute("DELETE FROM prompts WHERE id = ?", (params.id,))
    announce(tx, "prompts", "deleted", params.id)
    return Deleted()


def _saved(tx: Transaction, prompt_id: int, change: Change) -> Prompt:
    prompt = Prompt.load(tx, prompt_id)
    tx.update("prompts", prompt_id, word_parts=word_parts(f"{prompt.title}\n{prompt.content}"))
    announce(tx, "prompts", change, prompt_id)
    return prompt
