"""A seeded checkout of full records, for measuring speed.

Words are invented and Zipf-distributed, as in prose, so posting lists have realistic lengths. Each
record cites lines of a committed file, so that every packet has evidence to check.
"""

import itertools
import random

from support.project import Project

SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
KINDS = ["fact", "decision", "handoff", "research"]
PREDICATES = ["supports", "implements", "depends-on", "supports", "contradicts"]
VOCABULARY_SIZE = 30_000
MODULES = 300
LINES = 200
QUERIES = 200

RECORD = """\
---
id: {id}
kind: {kind}
status: active
created: 2026-{month:02}-{day:02}
updated: 2026-{month:02}-{day:02}
confidence: {confidence}
tags: [{tags}]
relations:{relations}
sources:
  - id: source-1
    type: repository
    reference: src/{module}.py:{first}-{last}
    retrieved: 2026-{month:02}-{day:02}
    freshness: current
    revision: {revision}
    execution:
      command: N/A
      cwd: N/A
      inputs: Python 3.11
      exit_status: N/A
      result: {result}
retrieval:
  - id: lookup-1
    mode: full-text
    query: {query}
    retrieved: 2026-{month:02}-{day:02}T09:30:00Z
    record_ids: []
    relation_ids: []
    freshness: current
    limitations: none known
---

# {title}

## Claims

{claims}

## Scope And Gaps

- **Scope**: {scope}
- **Gaps**: {gaps}

## Supersession Notes

{notes}
"""


class Words:
    def __init__(self, rng):
        self.rng = rng
        vocabulary = {}
        while len(vocabulary) < VOCABULARY_SIZE:
            vocabulary["".join(rng.choices(SYLLABLES, k=rng.randint(3, 4)))] = None
        self.vocabulary = list(vocabulary)
        self.weights = list(itertools.accumulate(1 / r for r in range(1, VOCABULARY_SIZE + 1)))

    def __call__(self, count):
        return " ".join(self.rng.choices(self.vocabulary, cum_weights=self.weights, k=count))


def record_id(number):
    return f"{KINDS[number % 4]}-{number:07}"


def render(number, words, revision):
    """Without a revision, it cites a file and a commit that do not exist."""
    rng, has_code = words.rng, revision is not None
    first = rng.randint(1, LINES - 30)
    relations = " []"
    if number:
        target, predicate = record_id(rng.randrange(number)), rng.choice(PREDICATES)
        relations = (
            f"\n  - id: {record_id(number)}--{predicate}--{target}"
            f"\n    predicate: {predicate}\n    target: {target}"
        )
    claims = "\n".join(
        f"- **{rng.choice(['Fact', 'Summary', 'Inference'])}**: {words(18)}. "
        f"(primary source: `source-1`; retrieval: `none`; confidence: {rng.randint(50, 100)})"
        for _ in range(3)
    )
    return RECORD.format(
        id=record_id(number), kind=KINDS[number % 4], month=rng.randint(1, 12),
        day=rng.randint(1, 28), confidence=rng.randint(50, 100),
        tags=words(2).replace(" ", ", "), relations=relations,
        module=f"module_{rng.randrange(MODULES)}" if has_code else words(1),
        first=first, last=first + 30,
        revision=revision if has_code else f"{rng.getrandbits(160):040x}",
        result=words(6), query=words(3),
        title=words(6).capitalize(), claims=claims, scope=words(20), gaps=words(12),
        notes=words(25),
    )  # fmt: skip


class Corpus:
    def __init__(self, folder, count, has_code=True):
        """Without code it is a folder of records alone, in no repository."""
        self.project = Project.create(folder) if has_code else Project(folder)
        self.root, self.records = self.project.root, self.project.records
        self.words = Words(random.Random(1))
        self.revision = self._commit_code() if has_code else None
        self.records.mkdir(parents=True)
        self.queries = []
        for number in range(count):
            text = self.save(number)
            if number < QUERIES:
                # Three words of one claim, so that every engine has a record to find.
                claim = text.split("**: ", 1)[1].split(". (", 1)[0].split()
                self.queries.append(" ".join(self.words.rng.sample(claim, 3)))

    def _commit_code(self):
        for module in range(MODULES):
            lines = (f"{self.words(1)} = {self.words(1)}({line})\n" for line in range(LINES))
            self.project.write(f"src/module_{module}.py", "".join(lines))
        return self.project.commit()

    def text(self, number):
        return render(number, self.words, self.revision)

    def save(self, number, text=None):
        text = text or self.text(number)
        (self.records / f"{record_id(number)}.md").write_text(text, "utf-8")
        return text
