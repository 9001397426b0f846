"""The extension in a project that has only an instruction file."""

import pytest

from support.programs import needs
from support.vscode import EXTENSION, vs_code

pytestmark = [
    needs("code-server", "chromium", "npm"),
    pytest.mark.skipif(not (EXTENSION / "node_modules").exists(), reason="needs `make vscode`"),
    pytest.mark.timeout(300),
]


def test_a_dead_mention_is_underlined_once_its_file_is_opened(stopped_daemon, project, home):
    project.write("AGENTS.md", "See `src/pool.py`.\n")
    project.write("src/pool.py", "size = 1\n")
    project.commit()
    project.git("rm", "src/pool.py")
    with vs_code(project.path, home / "vscode", stopped_daemon.environment) as code:
        file = code.shows(".sidebar .monaco-list-row", "AGENTS.md")
        assert not stopped_daemon.places.is_locked()
        file.click()
        code.shows(".squiggly-warning")
    assert not (project.path / ".agent-memory").exists()
