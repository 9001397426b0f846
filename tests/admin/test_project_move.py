import pytest

from cairn_client.errors import InvalidParams, NotFound
from support.pipelines import code_phase, pipeline


def test_history_follows_a_moved_repository(daemon, client, project):
    conversation = client.conversations.create(title="Parser", root=project.root)["id"]
    new = project.path.rename(project.path.with_name("new place"))
    project.path.symlink_to(new)
    assert client.conversations.list(root=str(new))["items"] == []
    with pytest.raises(InvalidParams, match="inside the project"):
        client.project.move(old=project.root, new=f"{new}/src")
    with pytest.raises(NotFound):
        client.project.move(old=project.root, new="/")
    assert (
        "Moved 1 row" in daemon.cli("project", "move", "project/", new.name, cwd=new.parent).stderr
    )
    assert [row["id"] for row in client.conversations.list(root=str(new))["items"]] == [
        conversation
    ]
    assert "holds nothing" in daemon.cli("project", "move", project.root, new).stderr


def fill(client, folder):
    (folder / ".git").mkdir(parents=True, exist_ok=True)
    root = str(folder)
    client.conversations.create(title="Parser", root=root)
    client.project_commands.set(root=root, name="test", argv=[folder.name])
    client.runs.start(root=root, pipeline=pipeline(code_phase("a")))


def held_by(client, folder):
    root = str(folder)
    return (
        len(client.conversations.list(root=root)["items"]),
        [command["argv"] for command in client.project_commands.list(root=root)["items"]],
        [run["checkout"] for run in client.runs.list(root=root)["items"]],
    )


def test_all_of_a_nested_repository_moves_and_nothing_of_a_neighbour(client, tmp_path):
    old, new, neighbour = (tmp_path.resolve() / name for name in ("app", "new", "app-2"))
    for folder in (old, old / "lib", neighbour):
        fill(client, folder)
    old.rename(new)
    client.project_commands.set(root=str(new), name="test", argv=["named since"])
    assert client.project.move(old=str(old), new=str(new))["moved"] == 5
    assert held_by(client, new) == (1, [["named since"]], [str(new)])
    assert held_by(client, new / "lib") == (1, [["lib"]], [str(new / "lib")])
    assert held_by(client, neighbour) == (1, [["app-2"]], [str(neighbour)])


def test_a_move_into_its_own_folder_leaves_what_is_there_already(client, tmp_path):
    old = tmp_path.resolve() / "app"
    for folder in (old, old / "main"):
        fill(client, folder)
    client.project.move(old=str(old), new=str(old / "main"))
    assert held_by(client, old / "main") == (2, [["main"]], [str(old / "main")] * 2)
