"""The rules on imports that import-linter's contracts cannot state. `make lint` runs these too."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest

PACKAGES = ("cairnd", "cairn_agents", "cairn_client", "cairn_common")


@pytest.fixture(scope="module")
def imports():
    """What each module imports, also in its functions and for typing alone."""
    graph = grimp.build_graph(*PACKAGES, include_external_packages=True, cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def test_no_modules_import_each_other(imports):
    # The sorter raises a CycleError that names the modules.
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("cairn_client.launch") < order.index("cairn_client.client")


def test_the_shared_package_imports_only_the_standard_library(imports):
    foreign = {
        (module, name)
        for module, names in imports.items()
        for name in names
        if module.startswith("cairn_common")
        and name.partition(".")[0] not in {"cairn_common", *sys.stdlib_module_names}
    }
    assert foreign == set()


def test_the_index_worker_starts_without_the_daemons_libraries():
    """Each worker of each first index would pay a quarter of a second for them."""
    code = "import sys, cairnd.memory.index.worker; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"pydantic", "asyncio", "sqlite3", "cairnd.code.source"}.isdisjoint(loaded)


def test_the_daemon_starts_without_the_libraries_that_it_may_never_use():
    """Together they take 5 MB for as long as it runs."""
    code = "import sys, cairnd.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"jsonschema", "http.server", "watchfiles"}.isdisjoint(loaded)
