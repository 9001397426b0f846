"""A hook interrupts an agent only for a change that bears on a claim."""

import json

CODE = """\
def upload(name, data):
    limit = 1024
    store(name, data, limit)
    metrics.count("uploads")
"""


def test_each_edit_is_told_when_it_first_bears_on_a_claim(cairn, project):
    project.write("up.py", CODE)
    project.commit()
    claim = "The limit is 1024 bytes."
    cairn.memory.create(
        root=project.root, id="up", title="Uploads", claims=[claim], sources=["up.py::upload"]
    )
    cairn.hooks.brief(root=project.root)
    event = {"agent": "claude", "conversation": project.root, "cwd": project.root}
    cairn.hooks.handle(moment="start", **event)

    def edit(old, new):
        file = project.path / "up.py"
        call = event | {"tool": "Edit", "input": {"file_path": str(file)}, "call_id": new}
        cairn.hooks.handle(moment="before_tool", **call)
        file.write_text(file.read_text().replace(old, new))
        return cairn.hooks.handle(moment="after_tool", wait_ms=30_000, **call)["context"] or ""

    read = {"tool": "Read", "input": {"file_path": f"{project.root}/up.py"}}
    assert claim in cairn.hooks.handle(moment="after_tool", **event, **read)["context"]
    assert edit("uploads", "stored") == ""
    assert cairn.hooks.handle(moment="stop", **event)["notice"] is None
    told = edit("    limit =", "    if not data:\n        return\n    limit =")
    assert f"claim 1, near: {json.dumps(claim)}" in told and '+ "if not data:"' in told
    assert edit("stored", "kept") == ""
    told = edit("1024", "2048")
    assert 'claim 1, contradicted ("1024" is now "2048")' in told
    assert '- "limit = 1024"\n    + "limit = 2048"' in told and "correct=[" in told
    assert edit("kept", "saved") == ""
