"""A whole memory in one answer."""

from support.records import record


def test_records_come_with_their_claims_or_their_opening(memory, project):
    project.write("src/a.py", "x = 1\n")
    project.commit()
    memory.create(id="a", title="A", claims=["It is one."], sources=["src/a.py"])
    project.record("note.md", "---\ntags: [x]\n---\n# Tests\n\nThey need Docker.\n\nAnd time.\n")
    project.write("src/a.py", "x = 2\n")
    cited, note = memory.overview()["records"]
    assert (cited["location"], cited["flags"]) == (".agent-memory/records/a.md", ["stale"])
    assert (cited["claims"], cited["opening"]) == (["It is one."], None)
    assert [(s["reference"], s["state"]) for s in cited["sources"]] == [("src/a.py", "changed")]
    assert (note["opening"], note["evidence"]) == ("They need Docker. And time.", None)


def test_only_unsettled_conflicts_are_listed(memory, project):
    relations = {"a": [], "b": ["contradicts a"], "old": ["contradicts a"]}
    relations |= {"one": ["supersedes old"], "two": ["supersedes old"]}
    for name, stated in relations.items():
        project.record(f"{name}.md", record(name, relations=stated))
    project.record("doubt.md", record("doubt", status="disputed"))
    overview = memory.overview()
    assert len(overview["relations"]) == 4
    assert [(each["kind"], each["record_ids"]) for each in overview["conflicts"]] == [
        ("contradiction", ["b", "a"]),
        ("dispute", ["doubt"]),
        ("supersession", ["old", "one", "two"]),
    ]


def test_folders_count_what_current_records_cite_and_notes_mention(memory, project):
    for name in ("src/net/a.py", "src/net/b.py", "src/ui/deep/c.py", "docs/d.txt", "out/e.o"):
        project.write(name, f"name = {name!r}\n")
    project.write(".gitignore", "out\n")
    revision = project.commit()
    project.record("a.md", record("a", ("src/net/a.py", revision)))
    project.record("old.md", record("old", ("src/ui/deep/c.py", revision), status="superseded"))
    project.record("note.md", "# Docs\n\nSee `docs/d.txt`.\n")
    project.write("src/net/a.py", "other = 1\n")
    assert [tuple(folder.values()) for folder in memory.overview()["folders"]] == [
        ("", 5, 2, 2, 1),
        ("docs", 1, 1, 1, 0),
        ("src", 3, 1, 1, 1),
        ("src/net", 2, 1, 1, 1),
        ("src/ui", 1, 0, 0, 0),
    ]


def test_without_git_only_cited_files_are_known(cairn, tmp_path):
    for folder in ("src", ".agent-memory/records"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "src/a.py").write_text("x = 1\n")
    (tmp_path / ".agent-memory/records/a.md").write_text(record("a", ("src/a.py", "N/A")))
    overview = cairn.memory.overview(root=str(tmp_path))
    assert not overview["has_file_list"]
    assert [(each["path"], each["files"]) for each in overview["folders"]] == [("", 1), ("src", 1)]


def test_links_between_notes_are_relations(memory, project):
    project.record("a.md", "# A\n\nSee [[b]], [again](b.md) and [[nothing]].\n")
    project.record("b.md", "# B\n\nText.\n")
    assert [each["id"] for each in memory.overview()["relations"]] == ["a--links-to--b"]
