"""The rules on imports that import-linter's contracts cannot state. `make lint` runs these too."""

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
