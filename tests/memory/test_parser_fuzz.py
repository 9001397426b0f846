"""No bytes make the parser fail. CAIRN_FUZZ_SECONDS=600 runs on, with further seeds."""

import os
import random
import time
from itertools import count, takewhile

from cairnd.memory.index.entries import Job, read_entry
from support.records import FULL, TOKEN, record

QUICK_ROUNDS = 2000
SAMPLES = [
    FULL,
    record("a", ("a.py::f", "v1"), ("x (y)", "N/A", "test"), relations=["supports b"]),
    "---\ntitle: A: b\nbase: &b {id: x}\nmore:\n  <<: *b\n  text: |\n    a\n---\nTitle\n===\n|a|\n",
]
PIECES = [
    *"\n\r\t :-#*&![]{}()|>?'\"`\\,;%@=~\0\x07\x85\u2028\ufeff\uffffİßǆ²٣中😀",
    *("---\n", "...\n", "\n\n", "\n  ", "\n- ", ": ", "```", "~~~", "<!--", "-->", "\r\n"),
    *(
        "&a ",
        "*a",
        "<<: ",
        "? ",
        "!!binary ",
        "%YAML 9\n",
        "%TAG ! %ff\n",
        "!<%c0> ",
        "!%ed%a0%80 ",
    ),
    *('"\\ud800"', '"\\0"', '"\\U00110000"', "&#0;", "&#10;", "&#55296;", "9" * 5000, "[" * 50),
    *("sources:", "relations:", "retrieval:", "execution:", "id: ", "kind: fact\n", "tags: "),
    *("## Claims\n", "- **Fact**: ", "(primary source: ", "; confidence: ", "0000-00-00", TOKEN),
]


def seeds(at_least):
    deadline = time.monotonic() + float(os.getenv("CAIRN_FUZZ_SECONDS", 0))
    return takewhile(lambda seed: seed < at_least or time.monotonic() < deadline, count())


def mutated(seed):
    chance = random.Random(seed)
    text = chance.choice(SAMPLES)
    for _ in range(chance.choice([1, 2, 4, 16])):
        start = chance.randrange(len(text) + 1)
        if chance.random() < 0.4:  # Where a value begins, a mark changes its type.
            start = text.find(": ", start) + 2
        stop = chance.choice([start, start + 1, start + 30, max(start, text.find("\n", start))])
        copied = chance.choice(SAMPLES)[chance.randrange(200) :][: chance.randrange(200)]
        pieces = "".join(chance.choices(PIECES, k=chance.randint(1, 3)))
        text = text[:start] + chance.choice([pieces, pieces, copied, ""]) + text[stop:]
    data = bytearray(text.encode(chance.choice(["utf-8"] * 8 + ["utf-16", "utf-16-be", "utf-32"])))
    if data and chance.random() < 0.1:
        data[chance.randrange(len(data))] = chance.randrange(256)
    return bytes(data[: chance.randrange(len(data) + 1)] if chance.random() < 0.05 else data)


def test_any_bytes_are_indexed_or_skipped_with_a_cause(tmp_path):
    with open(tmp_path / "a.md", "wb", buffering=0) as file:
        for seed in seeds(QUICK_ROUNDS):
            data = mutated(seed)
            os.pwrite(file.fileno(), data, 0)
            file.truncate(len(data))
            entry = read_entry(str(tmp_path), Job("a.md", None))
            assert entry.content or entry.problems, seed
            for problem in entry.problems:
                assert "Cairn failed" not in problem.reason, (seed, data)
                assert 1 <= (problem.line or 1) <= data.count(b"\n") + data.count(b"\r") + 1, seed
            for value in (*(entry.content or ()), *(problem.reason for problem in entry.problems)):
                if isinstance(value, str):
                    value.encode()  # SQLite takes no lone surrogate.
    print(f"{seed} inputs")
