from pathlib import Path

from cairnd.app import FEATURES
from cairnd.reference.__main__ import generated_files

REPOSITORY = Path(__file__).parent.parent


def test_generated_files_are_current():
    files = generated_files().items()
    stale = [name for name, text in files if (REPOSITORY / name).read_text("utf-8") != text]
    assert not stale, "run `make generate`"


def test_every_method_is_documented_and_discoverable(client):
    declared = [method for feature in FEATURES for method in feature.public_methods]
    assert [method.name for method in declared if not method.doc] == []
    discovered = [method["name"] for method in client.rpc.discover()["methods"]]
    assert discovered == [method.name for method in declared]
    assert len(set(discovered)) == len(discovered)
