"""What `Evidence` knows of followed sources, when an edit falls between two of its steps."""

from types import SimpleNamespace

import anyio

from cairnd.memory.evidence.citation import Citation
from cairnd.memory.evidence.service import Evidence
from cairnd.watching.service import Watcher

CODE = "def retry(attempt):\n    limit = 30\n    return min(attempt * 7, limit)\n"


def test_an_edit_of_moved_code_counts_before_its_new_file_is_watched(project, cairn):
    project.write("old.py", CODE)
    project.commit()
    cairn.memory.create(root=project.root, id="cap", title="It is 30", sources=["old.py::retry"])
    citation = Citation.of(cairn.memory.get(root=project.root, id="cap")["sources"][0])

    async def stale_after_the_race():
        evidence = Evidence(SimpleNamespace(watcher=Watcher()), project.root)
        await evidence.follow({citation: "old.py"})
        await evidence.catch_up()
        judge = evidence.judge

        async def judge_then_edit(*arguments, **options):
            verdicts = await judge(*arguments, **options)
            assert verdicts[citation].state == "moved"
            project.write("sub/new.py", CODE.replace("30", "31"))
            evidence.judge = judge
            return verdicts

        project.write("sub/new.py", CODE)
        project.write("old.py", "")
        evidence.judge = judge_then_edit
        await evidence.refresh()
        await evidence.refresh()
        stale = [*evidence.stale_since]
        await evidence.close()
        return stale

    assert anyio.run(stale_after_the_race) == [citation]
