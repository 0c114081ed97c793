import csv
import json

import numpy as np
import pytest
from browsing import go
from hypothesis import given
from hypothesis import strategies as st
from made_runs import made_run
from scipy import stats

import rlxray
from rlxray.runs.records import EnvInfo

SCORES = st.lists(st.integers(-5, 5), min_size=1, max_size=9)


def seeds(scores, env="A", **settings):
    return [
        made_run(
            f"{settings}{env}{seed}",
            [-99] * 8 + [score] * 2,
            settings=settings | {"seed": seed},
            env=EnvInfo(env),
        )
        for seed, score in enumerate(scores)
    ]


@given(SCORES, SCORES)
def test_the_estimates_equal_the_middle_half_and_the_u_statistic(first, second):
    found = rlxray.compare(seeds(first, rate=1) + seeds(second, rate=2))
    scores = {"rate=1": first, "rate=2": second}
    for group in found.groups:
        ranked = sorted(scores[group.name])
        middle = ranked[len(ranked) // 4 : len(ranked) - len(ranked) // 4]
        assert group.iqm.value == pytest.approx(sum(middle) / len(middle))
        assert (group.iqm.low is None) == (len(scores[group.name]) < 3)
    assert len(found.improvements) == (min(len(first), len(second)) > 1)
    for pair in found.improvements:
        wins = stats.mannwhitneyu(
            scores[pair.better], scores[pair.worse], method="asymptotic"
        ).statistic
        assert pair.probability.value == pytest.approx(wins / len(first) / len(second))
    assert any("Too few seeds" in note for note in found.notes) == (
        min(len(first), len(second)) < 3
    )


def test_the_interval_equals_scipys_stratified_bootstrap():
    rng = np.random.default_rng(0)
    easy, hard = rng.beta(5, 1, 12), rng.beta(1, 3, 12)
    (group,) = rlxray.compare(seeds(1000 * easy, "Easy", a=1) + seeds(hard - 7, "Hard", a=1)).groups
    expected = stats.bootstrap(
        [(task - task.min()) / np.ptp(task) for task in (easy, hard)],
        lambda a, b, axis: stats.trim_mean(np.concatenate([a, b], axis), 0.25, axis=axis),
        method="percentile",
        rng=rng,
    ).confidence_interval
    assert (group.iqm.low, group.iqm.high) == pytest.approx(expected, abs=0.015)


def test_only_the_settings_that_differ_are_listed():
    runs = seeds([1, 2], rate=1, gamma=0.9, log_dir="a") + seeds(
        [3], rate=2, gamma=0.9, log_dir="b"
    )
    assert [group.settings for group in rlxray.compare(runs).groups] == [{"rate": 2}, {"rate": 1}]


def test_a_hundred_runs_without_settings_are_grouped_by_name(tmp_path, cli, open_page):
    rng = np.random.default_rng(0)
    for method in "abcde":
        for seed in range(20):
            rows = "".join(f"{step},{step * ord(method) + rng.normal()}\n" for step in range(50))
            (tmp_path / f"{method}_seed{seed}.csv").write_text(f"step,reward\n{rows}")
    numbers = json.loads(cli("report", ".", "--json", "-o", "all.html").stdout)
    assert [len(group["runs"]) for group in numbers["comparison"]["groups"]] == [20] * 5
    page = open_page(tmp_path / "all.html")
    assert go(page, "#compare-0 .legend").locator(".key").all_text_contents() == list("abcde")
    assert "100% of the time (p < 0.001)" in page.locator("#compare-0").inner_text()


def test_a_number_in_a_name_is_not_always_a_seed():
    runs = [made_run(name, range(10)) for name in ("lr0.1", "lr0.3", "lr0.1_2", "lr0.1-seed=3")]
    assert {group.name: len(group.runs) for group in rlxray.compare(runs).groups} == {
        "lr0.1": 3,
        "lr0.3": 1,
    }


def test_runs_that_differ_outside_their_settings_are_not_pooled():
    runs = [
        made_run(f"{name}_{seed}", range(10), settings={"rate": 1, "seed": seed})
        for name in ("plain", "shaped")
        for seed in (0, 1)
    ]
    assert [group.name for group in rlxray.compare(runs).groups] == ["plain", "shaped"]


def test_runs_on_different_environments_show_their_real_returns():
    found = rlxray.compare(seeds([500], "CartPole", a=1) + seeds([-150], "Pendulum", a=1))
    [group] = found.groups
    assert not found.normalised and group.iqm is None
    assert {task: each.value for task, each in group.by_environment.items()} == {
        "CartPole": 500,
        "Pendulum": -150,
    }


def test_an_unfinished_seed_is_not_scored_and_does_not_cut_the_curve():
    killed = made_run("killed", [-99] * 3, settings={"a": 1, "seed": 9}, env=EnvInfo("A"))
    found = rlxray.compare([*seeds([10, 20], a=1), killed])
    assert found.groups[0].scores["A"].tolist() == [10, 20]
    [line] = found.charts[0].lines
    assert line.x[-1] > 950 and line.y[-1] == 15
    assert any("killed stops at 300 of its group's 1,000" in note for note in found.notes)


@pytest.mark.parametrize(("count", "doubted"), [(3, True), (5, False)])
def test_groups_that_do_not_overlap_get_an_exact_tests_doubt_and_no_empty_interval(count, doubted):
    high, low = np.arange(count) + 10, np.arange(count)
    found = rlxray.compare(seeds(high, lr=1) + seeds(low, lr=2))
    [pair], group = found.improvements, found.groups[0]
    assert pair.p_value == pytest.approx(stats.mannwhitneyu(high, low).pvalue)
    assert [group.iqm] == list(group.by_environment.values())
    assert (pair.probability.value, pair.probability.low) == (1, None)
    assert ("could be chance" in str(found)) == doubted == ("with a mean of" in str(found))


def test_a_table_of_scores_keeps_names_as_text_and_replaces_no_log(tmp_path):
    runs = [made_run(f"=a_{k}", [score] * 10) for k, score in enumerate((1, 2, 4, 9))]
    for _ in range(2):
        table = rlxray.write_report(tmp_path / "scores.csv", runs)
    [row] = csv.DictReader(table.read_text().splitlines())
    assert (row["group"], row["seeds"], row["iqm"], row["mean"]) == ("'=a", "4", "3.0", "4.0")
    (log := tmp_path / "progress.csv").write_text("step,return\n1,2\n")
    with pytest.raises(rlxray.InputError, match="would be lost"):
        rlxray.write_report(log, runs)
    assert log.read_text() == "step,return\n1,2\n"


def test_the_final_returns_can_be_drawn_alone(cli, tmp_path):
    for name in ("a_1", "a_2", "b_1", "b_2"):
        (tmp_path / f"{name}.csv").write_text(f"step,return\n1,0\n2,{name[-1]}\n")
    cli("report", ".", "--chart", "final return", "--title", "Mine", "-o", "one.svg")
    drawn = (tmp_path / "one.svg").read_text()
    assert "Final return" in drawn and "Mine" in drawn and ">steps<" not in drawn
