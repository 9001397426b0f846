"""Settings: Cairn's own few, and any that clients keep here."""

import json
from contextlib import closing
from operator import itemgetter
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from cairnd.feature.declare import Methods
from cairnd.feature.models import Deleted, Fields, Page, Paged, Params, Row
from cairnd.feature.setting_names import HOOK_SETTINGS, TIMEOUT_SETTING
from cairnd.rpc.errors import InvalidParams, Limit, Refused
from cairnd.storage.backups import AUTOMATIC_SETTING, KEEP_SETTING
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import first_secret, mask_json

VALUE_BYTES = 1 << 20
PAGE_CHARACTERS = 4 << 20

# The settings that the daemon reads: each one's type, and how to say it.
_OWN: dict[str, tuple[Any, str]] = {
    AUTOMATIC_SETTING: (bool, "true or false"),
    KEEP_SETTING: (Annotated[int, Field(ge=1, le=1000)], "a number from 1 to 1000"),
    TIMEOUT_SETTING: (Annotated[float, Field(gt=0, le=525_600)], "a number of minutes"),
    **dict.fromkeys(HOOK_SETTINGS, (bool, "true or false")),
}

methods = Methods()


class Setting(Row):
    table, noun, key_field = "app_settings", "setting", "key"
    key: str
    value: Any

    @classmethod
    def complete(cls, db: Snapshot, row: Fields) -> Fields:
        return row | {"value": json.loads(row["value"])}


class SettingKey(Params):
    key: str = Field(min_length=1, max_length=1000, description="Any name.")


class NewSetting(SettingKey):
    value: Any = Field(description="Any JSON value. It comes back as it was given.")


class ListSettings(Paged):
    prefix: str = Field(default="", description="Only the keys that start with this.")


@methods.write("settings.set")
def set_setting(tx: Transaction, params: NewSetting) -> Setting:
    """Store a setting, in place of any earlier value. One that holds a credential is refused."""
    text = json.dumps(_checked_value(params), ensure_ascii=False)
    if len(text.encode()) > VALUE_BYTES:
        raise Limit(f"a setting's value may hold {VALUE_BYTES >> 20} MiB")
    if mask_json({params.key: params.value})[1]:
        kind = first_secret(f"{params.key}={text}") or "credential"
        raise Refused(
            f"this setting holds a credential ({kind}), and Cairn stores none;"
            " keep it in an environment variable, and store that variable's name"
        )
    tx.execute("INSERT OR REPLACE INTO app_settings (key, value) VALUES (?, ?)", (params.key, text))
    tx.publish("settings", {"key": params.key})
    return Setting.load(tx, params.key)


@methods.read("settings.get")
def get_setting(db: Snapshot, params: SettingKey) -> Setting:
    """Read a setting."""
    return Setting.load(db, params.key)


@methods.read("settings.list")
def list_settings(db: Snapshot, params: ListSettings) -> Page[Setting]:
    """List the settings, by key. A page of large values ends before its `limit`."""
    rows = db.each(
        "SELECT key, value FROM app_settings WHERE key > :after AND key >= :prefix"
        " AND substr(key, 1, length(:prefix)) = :prefix ORDER BY key LIMIT :limit",
        {"after": params.cursor or "", "prefix": params.prefix, "limit": params.limit + 1},
    )
    with closing(rows):
        page = params.page(rows, itemgetter("key"), lambda row: len(row["value"]), PAGE_CHARACTERS)
    items = [Setting(**Setting.complete(db, row)) for row in page.items]
    return Page(items=items, next_cursor=page.next_cursor)


@methods.write("settings.delete")
def delete_setting(tx: Transaction, params: SettingKey) -> Deleted:
    """Delete a setting."""
    Setting.load(tx, params.key)
    tx.execute("DELETE FROM app_settings WHERE key = ?", (params.key,))
    tx.publish("settings", {"key": params.key})
    return Deleted()


def _checked_value(params: NewSetting) -> Any:
    if params.key not in _OWN:
        return params.value
    kind, expected = _OWN[params.key]
    try:
        # `cairn config set` sends text. Any other value must have the type already.
        is_text = isinstance(params.value, str)
        return TypeAdapter(kind).validate_python(params.value, strict=not is_text)
    except ValidationError:
        raise InvalidParams("value", f"{params.key} must be {expected}") from None
