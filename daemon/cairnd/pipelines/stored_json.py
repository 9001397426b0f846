"""Columns named `*_json`, on their way in and out."""

import json
from typing import Any

from pydantic_core import to_json

from cairnd.feature.models import Row
from cairnd.storage.connection import Snapshot
from cairnd.text.secrets import mask


def packed(value: Any) -> tuple[str, int]:
    """JSON text with its credentials masked, and how many there were."""
    return mask(to_json(value).decode())


def unpacked(row: dict[str, Any]) -> dict[str, Any]:
    """The row with each `x_json` column parsed, as `x`."""
    return {
        name.removesuffix("_json"): json.loads(value) if name.endswith("_json") else value
        for name, value in row.items()
    }


class RowWithJson(Row):
    @classmethod
    def fetch(cls, db: Snapshot, key: Any) -> dict[str, Any] | None:
        row = super().fetch(db, key)
        return row and unpacked(row)
