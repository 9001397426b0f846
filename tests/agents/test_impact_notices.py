"""A hook interrupts an agent only for a change that bears on a claim."""

import json

CODE = """\
def upload(name, data):
    limit = 1024
    store(name, data, limit)
    metrics.count("uploads")
"""
CLAIM = "The limit is 1024 bytes."


def start(cairn, project, *paths):
    """Cites the same code in each file, and begins a conversation."""
    for path in paths:
        project.write(path, CODE)
    project.commit()
    sources = [f"{path}::upload" for path in paths]
    cairn.memory.create(
        root=project.root, id="up", title="Uploads", claims=[CLAIM], sources=sources
    )
    cairn.hooks.brief(root=project.root)
    event = {"agent": "claude", "conversation": project.root, "cwd": project.root}
    cairn.hooks.handle(moment="start", **event)

    def edit(old, new, path=paths[0]):
        file = project.path / path
        call = event | {"tool": "Edit", "input": {"file_path": str(file)}, "call_id": path + new}
        cairn.hooks.handle(moment="before_tool", **call)
        file.write_text(file.read_text().replace(old, new))
        return cairn.hooks.handle(moment="after_tool", wait_ms=30_000, **call)["context"] or ""

    return event, edit


def test_each_edit_is_told_when_it_first_bears_on_a_claim(cairn, project):
    event, edit = start(cairn, project, "up.py")
    read = {"tool": "Read", "input": {"file_path": f"{project.root}/up.py"}}
    assert CLAIM in cairn.hooks.handle(moment="after_tool", **event, **read)["context"]
    assert edit("uploads", "stored") == ""
    assert cairn.hooks.handle(moment="stop", **event)["notice"] is None
    told = edit("    limit =", "    if not data:\n        return\n    limit =")
    assert f"claim 1, near: {json.dumps(CLAIM)}" in told and '+ "if not data:"' in told
    assert edit("stored", "kept") == ""
    told = edit("1024", "2048")
    assert 'claim 1, contradicted ("1024" is now "2048")' in told
    assert '- "limit = 1024"\n    + "limit = 2048"' in told and "correct=[" in told
    assert edit("kept", "saved") == ""


def test_an_edit_of_a_claims_second_source_is_told_with_its_own_lines(cairn, project):
    _, edit = start(cairn, project, "up.py", "also up.py")
    assert "contradicted" in edit("1024", "2048")
    edit("uploads", "stored", "also up.py")
    told = edit("1024", "1024 * 8", "also up.py")
    assert '(also touched in "also up.py::upload")' in told and '+ "limit = 1024 * 8"' in told
