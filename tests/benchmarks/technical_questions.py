"""Writes a data file for relevance.py from the documentation in Python's own library.

Each class or module is a note, made of its functions' names and docstrings. The first sentence of
some docstrings is held out of the note and becomes a question whose answer is that note.
With --large, each function is a note, and all share one checkout, in which a search prunes.
"""

import argparse
import ast
import json
import random
import re
import sysconfig
from pathlib import Path

NOTES_PER_CHECKOUT = 150
QUESTIONS_PER_NOTE = 3
FEWEST_FUNCTIONS = 4
SKIPPED = {"site-packages", "test", "tests", "idlelib", "lib2to3", "encodings", "turtledemo"}


def documented_groups():
    library = Path(sysconfig.get_path("stdlib"))
    for file in sorted(library.rglob("*.py")):
        relative = file.relative_to(library)
        if SKIPPED.isdisjoint(relative.parts):
            module, name = ast.parse(file.read_bytes()), ".".join(relative.with_suffix("").parts)
            yield name, module
            for node in module.body:
                if isinstance(node, ast.ClassDef):
                    yield f"{name}.{node.name}", node


def documented_functions(group):
    return [f for f in group.body if isinstance(f, ast.FunctionDef) and ast.get_docstring(f)]


def section_and_question(function, may_ask=True):
    heading, text = f"{function.name}({ast.unparse(function.args)})", ast.get_docstring(function)
    first, *rest = re.split(r"(?<=\.)\s+|\n\n", text, maxsplit=1)
    if may_ask and 5 <= len(first.split()) <= 25 and rest and len(rest[0].split()) >= 10:
        return f"{heading}\n\n{rest[0]}", " ".join(first.split())
    return f"{heading}\n\n{text}", None


def small_checkouts():
    rng, checkouts = random.Random(1), []
    for name, group in documented_groups():
        if len(functions := documented_functions(group)) < FEWEST_FUNCTIONS:
            continue
        sections, questions = [f"# {name}", ast.get_docstring(group) or ""], []
        for function in rng.sample(functions, len(functions)):
            section, query = section_and_question(function, len(questions) < QUESTIONS_PER_NOTE)
            sections.append(f"## {section}")
            questions += [{"query": query, "relevant": [name]}] if query else []
        if not checkouts or len(checkouts[-1]["notes"]) == NOTES_PER_CHECKOUT:
            checkouts.append({"notes": {}, "questions": []})
        checkouts[-1]["notes"][name] = "\n\n".join(sections)
        checkouts[-1]["questions"] += questions
    return checkouts


def large_checkout():
    notes, questions = {}, []
    for name, group in documented_groups():
        for function in documented_functions(group):
            section, query = section_and_question(function)
            notes[key := f"{name}:{function.lineno}"] = f"# {name}.{section}"
            questions += [{"query": query, "relevant": [key]}] if query else []
    return {"notes": notes, "questions": questions}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--large", action="store_true")
    args = parser.parse_args()
    args.output.write_text(json.dumps([large_checkout()] if args.large else small_checkouts()))


if __name__ == "__main__":
    main()
