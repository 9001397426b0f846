"""The compact set of folders and their watches behaves as a dict would."""

from hypothesis import given
from hypothesis import strategies as st

from cairnd.memory.layout import is_within
from cairnd.watching.folders import Folders

# `a.b` sorts between `a` and `a/a`, and `a0` just after all that is in `a`.
NAMES = st.lists(st.sampled_from(["a", "a.b", "a0", "é"]), min_size=1, max_size=3).map("/".join)
NUMBERS = range(1, 5)


@given(st.lists(st.tuples(NAMES, st.none() | st.sampled_from(NUMBERS))), st.sets(NAMES))
def test_watches_equal_a_dict(steps, places):
    watches, plain = Folders(), {}
    for folder, number in steps:
        assert watches.pop(folder) == plain.pop(folder, None)
        if number:
            watches.add(folder, number)
            plain[folder] = number
    assert {folder: watches.number_of(folder) for folder in watches} == plain
    for number in NUMBERS:
        assert sorted(watches.numbered(number)) == sorted(f for f in plain if plain[f] == number)
    assert watches.within(places) == {f for f in plain if is_within(f, places)}
