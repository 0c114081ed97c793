from hypothesis import given
from hypothesis import strategies as st

from rlxray._internal.unique_names import told_apart

NAMES = st.sampled_from(["a", "b", "a (2)", "x/a"])
PLACES = st.sampled_from(["", "x", "x/y", "z/y", "/x/y"])


@given(st.lists(st.tuples(NAMES, PLACES), min_size=1, max_size=8))
def test_every_name_ends_up_its_own_and_keeps_its_words(pairs):
    names, places = zip(*pairs, strict=True)
    found = told_apart(names, places)
    assert len(set(found)) == len(names)
    assert all(name in new for name, new in zip(names, found, strict=True))


def test_the_nearest_folder_that_differs_is_used():
    places = ["/a/ppo/logs", "/a/dqn/logs", "/a/sac"]
    assert told_apart(["s1", "s1", "s2"], places) == ["ppo/s1", "dqn/s1", "s2"]
