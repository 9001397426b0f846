import json
import re
from pathlib import Path

import pytest

from cairn_client.errors import InvalidParams, Limit, NotFound, Refused
from support.records import TOKEN


def test_any_name_and_value_come_back_unchanged_after_a_restart(daemon, client):
    settings = {
        "theme": "dark",
        "looks like json": "[1]",
        "'; DROP TABLE app_settings; --": None,
        "编辑器.api_key": {"from": "OPENAI_API_KEY", "sizes": [1, 2.5, True]},
        "empty": "",
    }
    for key, value in settings.items():
        assert client.settings.set(key=key, value=value) == {"key": key, "value": value}
    daemon.restart()
    for key, value in settings.items():
        assert client.settings.get(key=key) == {"key": key, "value": value}


def test_listing_pages_by_key_and_a_prefix_is_plain_text(client):
    for key in ["b%2", "a", "b%1", "bb", "b%3"]:
        client.settings.set(key=key, value=1)
    first = client.settings.list(prefix="b%", limit=2)
    last = client.settings.list(prefix="b%", limit=2, cursor=first["next_cursor"])
    assert [item["key"] for item in first["items"] + last["items"]] == ["b%1", "b%2", "b%3"]
    assert last["next_cursor"] is None
    assert client.settings.delete(key="a") == {"deleted": True}
    for method in (client.settings.get, client.settings.delete):
        with pytest.raises(NotFound):
            method(key="a")


def test_refused_values_reach_no_file(client, home):
    for key, value in [("k", TOKEN), ("k", {"deep": [f"x\n{TOKEN}"]}), (TOKEN, 1)]:
        with pytest.raises(Refused, match="credential") as refusal:
            client.settings.set(key=key, value=value)
        assert TOKEN not in refusal.value.message
    with pytest.raises(Limit):
        client.settings.set(key="k", value="word " * 300_000)
    with pytest.raises(InvalidParams, match="true or false"):
        client.settings.set(key="backups.automatic", value="sometimes")
    assert client.settings.list()["items"] == []
    assert not any(TOKEN.encode() in f.read_bytes() for f in home.rglob("*") if f.is_file())


def test_config_keeps_text_as_text_and_types_cairns_own_settings(cli):
    cli("config", "set", "pin", "007")
    cli("config", "set", "rulers", "[80]", "--parse")
    cli("config", "set", "backups.automatic", "off")
    cli("config", "set", "title", "a\x1b[2Jb")
    assert cli("config", "get", "title").stdout == "a\\x1b[2Jb\n"
    cli("config", "delete", "title")
    listed = {i["key"]: i["value"] for i in json.loads(cli("config", "--json").stdout)["items"]}
    assert listed == {"pin": "007", "rulers": [80], "backups.automatic": False}
    assert "no setting 'title'" in cli("config", "get", "title", status=1).stderr


def test_every_switch_that_the_manual_gives_for_hooks_is_stored_as_false(client):
    page = (Path(__file__).parents[2] / "docs/hooks.md").read_text("utf-8")
    keys = re.findall(r"`(hooks\.\w+)` \|$", page, re.MULTILINE)
    assert "hooks.send_back" in keys
    assert [key for key in keys if client.settings.set(key=key, value="false")["value"]] == []


def test_large_values_are_listed_a_few_at_a_time(client, cli):
    for number in range(7):
        client.settings.set(key=str(number), value="x " * 500_000)
    assert len(client.settings.list()["items"]) == 4
    assert [item["key"] for item in json.loads(cli("config", "--json").stdout)["items"]] == [
        *"0123456"
    ]


def test_true_is_not_a_number_of_backups(client):
    with pytest.raises(InvalidParams, match="a number"):
        client.settings.set(key="backups.keep", value=True)
