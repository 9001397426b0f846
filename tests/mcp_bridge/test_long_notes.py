"""An agent is given the section of a long note that answers it."""

FILLER = "Some words about nothing much. " * 30 + "\n\n"
HANDBOOK = "# Handbook\n\n" + "".join(f"## Topic {number}\n\n{FILLER}" for number in range(24))
ROLLBACKS = HANDBOOK.count("\n") + 1
HANDBOOK += f"## Rollbacks\n\n1. Run it:\n\n       undo --all\n\n## Big\n\n{FILLER * 9}Okapis.\n"


def test_a_hit_comes_with_its_text(agent, project):
    file = project.record("handbook.md", HANDBOOK)
    answer = agent("search_memory", query="rollbacks")
    assert f"section: Rollbacks ({file}:{ROLLBACKS}-{ROLLBACKS + 5})" in answer
    assert "> 1. Run it:\n>\n>        undo --all" in answer
    answer = agent("search_memory", query="okapis")
    assert "> Okapis." in answer and f"get_memory with line={ROLLBACKS + 6}" in answer


def test_a_note_that_is_cut_offers_its_sections(agent, project):
    project.record("handbook.md", HANDBOOK)
    answer = agent("get_memory", id="handbook")
    assert "undo --all" not in answer and f"; {ROLLBACKS} Rollbacks;" in answer
    answer = agent("get_memory", id="handbook", line=ROLLBACKS)
    assert "undo --all" in answer and "Topic" not in answer
