import json
from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlxray.envs.make  # It registers the Atari games.
from rlxray.sweep.atari_scores import RANDOM_AND_HUMAN, human_normalised
from rlxray.sweep.config import read_config


def read(folder, text, encoding="utf-8"):
    (folder / "sweep.toml").write_text(text, encoding)
    return read_config(folder / "sweep.toml")


def test_the_papers_games_are_shipped_and_only_pooyan_lacks_a_human_score():
    jobs = read_config(Path(__file__).parents[2] / "examples" / "atari57.toml")
    games = {gym.spec(job.source.game).kwargs["game"] for job in jobs}
    assert len(games) == 57 and games ^ RANDOM_AND_HUMAN.keys() == {"pooyan", "surround"}
    assert human_normalised("pong", 20.9) == pytest.approx(41.6 / 35.3)
    assert human_normalised("pooyan", 1000) is None


def test_globs_start_from_the_file_and_come_in_natural_order(tmp_path):
    for name in ("m10.zip", "m9.zip", "x.py", "[odd].zip"):
        (tmp_path / name).touch()
    jobs = read(tmp_path, 'Agents = ["m*.zip", "m9.zip", "[odd].zip", "gone"]\r\n', "utf-8-sig")
    assert [job.name for job in jobs] == ["m9.zip", "m10.zip", "[odd].zip", "gone"]
    assert (jobs[0].source, jobs[0].output) == (
        str(tmp_path / "m9.zip"),
        tmp_path / "sweep-results",
    )
    with pytest.raises(rlxray.InputError, match="Nothing matches"):
        read(tmp_path, 'agents = "x*"')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agent = 'a'", "names no work"),
        ("agents = 'a'\nepisode = 3", "Did you mean 'episodes'"),
        ("agents = 'a'\nepisodes = 0", "at least 1"),
        ("agents = 'a'\nepisodes = true", "whole number"),
        ("agents = 'a'\nanalyses = ['explian']", "Did you mean 'explain'"),
        ("agents = [", "TOML"),
        ("agents = " + "[" * 5000, "TOML"),
        ("[train]\ngames = ['a']\nseed = 1", "seeds ="),
        ("[train]\ngames = ['a']\nseeds = 3", "a seed or a count"),
        ("[train]\ngames = ['a']\nepisodes = 1", "above"),
        (f"[train]\ngames = {['a'] * 400}\nseeds = {list(range(400))}", "over the limit"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(rlxray.InputError, match=message):
        read(tmp_path, text)


KEYS = "agents analyses episodes output env games networks seeds algorithm preset steps gamma"
VALUES = (
    st.booleans() | st.integers(-2, 9) | st.sampled_from(["", "a", "ife", "evaluate", "*", "~x"])
)
TABLES = st.dictionaries(
    st.sampled_from(KEYS.split()), VALUES | st.lists(VALUES, max_size=2), max_size=3
)


@given(TABLES, TABLES)
def test_any_table_gives_jobs_or_a_clear_error(tmp_path, top, train):
    top, train = ("\n".join(f"{k} = {json.dumps(v)}" for k, v in t.items()) for t in (top, train))
    try:
        jobs = read(tmp_path, top + (f"\n[train]\n{train}" if train else ""))
    except rlxray.InputError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert len({job.name for job in jobs}) == len(jobs) > 0


def test_agents_with_one_file_name_get_a_label_each(tmp_path):
    paths = [tmp_path / algorithm / "seed1" / "model.zip" for algorithm in ("dqn", "ppo")]
    jobs = read(tmp_path, f"agents = {json.dumps(list(map(str, paths)))}")
    assert [job.label for job in jobs] == ["dqn/model.zip", "ppo/model.zip"]
