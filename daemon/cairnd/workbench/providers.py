"""Providers: names that messages can point to. They hold no keys and no addresses."""

from typing import Annotated

from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Deleted, Page, Paged, Params, Row
from cairnd.rpc.errors import Conflict
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.workbench.credentials import refuse_credentials
from cairnd.workbench.deletion import delete_in_slices
from cairnd.workbench.events import announce
from cairnd.workbench.fields import Name, UpdateParams
from cairnd.workbench.paging import page_by_id

methods = Methods()


class Provider(Row):
    table = "providers"
    noun = "provider"

    id: int
    name: str
    display_name: str


class NewProvider(Params):
    name: Name
    display_name: Annotated[Name | None, Field(description="By default, the name.")] = None


class ProviderChanges(UpdateParams):
    name: Name | None = None
    display_name: Name | None = None


class ProviderQuery(Paged):
    name: Name | None = None


@methods.write("providers.create")
def create_provider(tx: Transaction, params: NewProvider) -> Provider:
    """Add a provider. Its name is unique."""
    refuse_credentials(params.model_dump())
    _refuse_taken(tx, params.name)
    display_name = params.display_name or params.name
    provider_id = tx.insert("providers", name=params.name, display_name=display_name)
    announce(tx, "providers", "created", provider_id)
    return Provider.load(tx, provider_id)


@methods.read("providers.get")
def get_provider(db: Snapshot, params: ById) -> Provider:
    """Read one provider."""
    return Provider.load(db, params.id)


@methods.read("providers.list")
def list_providers(db: Snapshot, params: ProviderQuery) -> Page[Provider]:
    """List providers, oldest first, or find one by name."""
    return page_by_id(db, params, Provider, {"name = ?": params.name})


@methods.write("providers.update")
def update_provider(tx: Transaction, params: ProviderChanges) -> Provider:
    """Rename a provider."""
    refuse_credentials(params.changes())
    if params.name not in (None, Provider.load(tx, params.id).name):
        _refuse_taken(tx, params.name)
    tx.update("providers", params.id, **params.changes())
    announce(tx, "providers", "updated", params.id)
    return Provider.load(tx, params.id)


@methods.action("providers.delete", writes=True)
async def delete_provider(call: Call, params: ById) -> Deleted:
    """Remove a provider. Its messages stay, with `provider_id` null."""
    await delete_in_slices(
        call.daemon, "provider", params.id, lambda tx: Provider.load(tx, params.id)
    )
    return Deleted()


def _refuse_taken(db: Snapshot, name: str | None) -> None:
    if taken := db.value("SELECT id FROM providers WHERE name = ?", (name,)):
        raise Conflict(f"provider {taken} is already named {name!r}", id=taken)
