"""How many made-up secrets the masker finds, and what it masks in the transcripts under a folder.

PYTHONPATH=tests python -m benchmarks.masking [FOLDER]
"""

import json
import random
import string
import sys
import time
from pathlib import Path

from cairnd.text.secrets import MASK, mask
from text import secret_forms, untuned_secret_forms

SECRETS_PER_FORM = 20
WORDS = "tiger maple orbit copper winter falcon harbor velvet".split()  # noqa: SIM905
ALPHANUMERIC = string.ascii_letters + string.digits


def password(rng):
    first, second = rng.sample(WORDS, 2)
    return rng.choice(
        [
            f"{first}{rng.randrange(10, 9999)}",
            f"{first.title()}{second.title()}{rng.randrange(100)}!",
            f"{first}-{second}-{rng.randrange(100)}",
            "".join(rng.choices(ALPHANUMERIC, k=14)),
            "".join(rng.choices(ALPHANUMERIC + "!#%^*_+-", k=18)),
        ]
    )


def key(rng):
    alphabet = rng.choice([ALPHANUMERIC, "0123456789abcdef", ALPHANUMERIC + "-_"])
    return "".join(rng.choices(alphabet, k=rng.choice([24, 32, 40, 64])))


def count_found(forms):
    rng, found, tried = random.Random(1), 0, 0
    for listed, make in ((forms.PASSWORDS, password), (forms.KEYS, key)):
        for form in secret_forms.each_of(listed):
            missed = []
            for secret in (make(rng) for _ in range(SECRETS_PER_FORM)):
                masked = mask(form.replace("§", secret))[0]
                if any(secret[at : at + 6] in masked for at in range(len(secret) - 5)):
                    missed.append(secret)
            found, tried = found + SECRETS_PER_FORM - len(missed), tried + SECRETS_PER_FORM
            if missed:
                print(f"  missed {len(missed):2}: {form.replace('§', missed[0])!r}")
    share = f"{found / tried:.1%}"
    print(f"{forms.__name__}: {share} of the secrets in {tried // SECRETS_PER_FORM} forms")


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings_in(inner)


def show_masked(folder):
    texts, shown = set(), set()
    for path in folder.rglob("*.jsonl"):
        for line in path.read_bytes().splitlines():
            try:
                texts.update(strings_in(json.loads(line).get("message")))
            except (ValueError, AttributeError):
                continue
    started = time.process_time()
    changed = [(text, masked) for text in texts if (masked := mask(text)[0]) != text]
    seconds = time.process_time() - started
    for text, masked in changed:
        for before, after in zip(text.split("\n"), masked.split("\n"), strict=True):
            if before != after:
                start = max(after.find(MASK) - 60, 0)
                shown.add(before[start : start + 160].strip())
    print(*sorted(shown), sep="\n")
    print(f"{len(shown)} lines, in {sum(map(len, texts)) / 1e6:.0f} MB; {seconds:.1f} s of CPU")


count_found(secret_forms)
count_found(untuned_secret_forms)
if sys.argv[1:]:
    show_masked(Path(sys.argv[1]))
