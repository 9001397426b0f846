from datetime import date, timedelta
from pathlib import Path


def test_the_brief_says_each_ones_branch_and_age(remember, project, run):
    old = remember("Port the lexer", kind="handoff", claims=["Next, rename the tokens."])
    file, today = Path(old["file"]), date.today()
    file.write_text(file.read_text().replace(str(today), str(today - timedelta(days=304))))
    project.git("switch", "--create", "parser")
    steps = [f"Step {n} is to {'go on and ' * 30}on." for n in range(4)]
    remember("Port the printer", kind="handoff", claims=steps)
    remember("Port the parser", kind="handoff", claims=steps)
    remember("Use SQLite", kind="decision")
    brief = run("brief").stdout
    assert brief.count("(handoff): from today; on this branch, parser\n") == 2
    assert '"Port the lexer" (handoff): 10 months old; on another branch, main; may be' in brief
    assert brief.index("printer") < brief.index("lexer") < brief.index("Use SQLite")
    assert "rename the tokens" not in brief
    assert len(brief.encode()) <= 600 * 4 + 1
    assert "say which handoff" in run("finish", status=1).stderr


def test_an_uncommitted_one_is_seen_and_finished_in_another_worktree(
    remember, project, worktree, run
):
    done = remember("Port the lexer", kind="handoff")
    project.commit()
    handoff = remember("Port the parser", kind="handoff")["id"]
    side = worktree()
    (side.records / Path(done["file"]).name).unlink()
    brief = run("brief", cwd=side.path).stdout
    assert f"on another branch, main; uncommitted in {project.root}\n" in brief
    assert ["Port the parser" in brief, "Port the lexer" in brief] == [True, False]
    run("finish", handoff, cwd=side.path)
    assert "Port the" not in run("brief", cwd=side.path).stdout
    assert done["id"] in run("finish").stdout
    assert "Port the" not in run("brief").stdout
    assert "is no handoff" in run("finish", remember("A fact")["id"], status=1).stderr
