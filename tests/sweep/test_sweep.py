import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pyarrow.parquet as pq
import pytest
import requests
from playwright.sync_api import expect

import rlxray
from rlxray.sweep.cluster import PRIVATE
from rlxray.sweep.config import in_sweep_words

AGENTS = """
import os, pathlib, time, torch, rlxray
HERE = pathlib.Path(__file__).parent

def rule():
    layer = torch.nn.Linear(4, 2, bias=False)
    weights = torch.tensor(list(map(float, (HERE / "weights").read_text().split())))
    layer.weight.data = torch.stack([-weights, weights])
    return rlxray.wrap(layer, "logits", make_env="CartPole-v1")

def crash():
    os._exit(9)

def victim():
    if not (HERE / "pid").exists():
        (HERE / "draft").write_text(str(os.getpid()))
        (HERE / "draft").rename(HERE / "pid")
        time.sleep(120)
    return rule()
"""
CONFIG = """
agents = ["zoo/*", "agents.py:rule", %s]
episodes = 3
output = "out"
[train]
algorithm = "a3c"
games = ["rlxray/Catch-v0"]
networks = ["cnn"]
seeds = [0, 1]
steps = 480
centre = false
"""
# Ray reads its settings as it is imported, so the cluster gets a process of its own.
TWO_NODES = """
import sys
from ray.cluster_utils import Cluster
cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
cluster.add_node(num_cpus=1)
print("address", cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def lab(tmp_path, zoo):
    for name in ("ppo/CartPole-v1_1", "dqn/MountainCar-v0_1"):
        shutil.copytree(zoo / name, tmp_path / "zoo" / name[:3], copy_function=shutil.copyfile)
    (tmp_path / "agents.py").write_text(AGENTS)
    (tmp_path / "weights").write_text("0 0 1 0")
    return tmp_path


def test_broken_agents_cost_their_rows_and_a_second_run_does_only_what_changed(cli, lab):
    (lab / "bad.zip").write_text("no zip")
    (lab / "sweep.toml").write_text(CONFIG % '"bad.zip", "agents.py:crash"')
    assert cli("sweep", "sweep.toml", "--workers", 2).exit_code == 1
    rows = {row["agent"]: row for row in pq.read_table("out/results.parquet").to_pylist()}
    for name in ("zoo/dqn", "agents.py:rule"):
        assert rows[name]["mean_return"] == rlxray.evaluate(rlxray.load_agent(name), 3).mean
    assert "zip" in rows["bad.zip"]["error"] and "died" in rows["agents.py:crash"]["error"]
    assert [row["mean_return"] is None for row in rows.values()] == [0, 0, 0, 1, 1, 0, 0]

    (lab / "sweep.toml").write_text(CONFIG % "")
    (lab / "weights").write_text("0.1 0.5 10 2")
    again = rlxray.run_sweep("sweep.toml", workers=1)
    assert (again.reused, again.failed, again.results["mean_return"][2].as_py()) == (4, 0, 500)


def test_a_local_head_node_can_make_no_web_request(monkeypatch):
    for name, value in [("NO_PROXY", "127.0.0.1"), *PRIVATE.items()]:
        monkeypatch.setenv(name, value)
    with (
        socket.create_server(("127.0.0.1", 0)) as mock,
        pytest.raises(requests.exceptions.InvalidProxyURL),
    ):
        requests.get(f"http://127.0.0.1:{mock.getsockname()[1]}/", timeout=1)


def test_two_ray_nodes_give_the_pools_results_though_a_worker_is_killed(lab):
    (lab / "sweep.toml").write_text(CONFIG % '"agents.py:victim"')
    options = {"text": True, "cwd": lab, "env": os.environ | PRIVATE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", TWO_NODES], stdin=subprocess.PIPE, **options
    ) as nodes:
        address = next(line for line in nodes.stdout if line.startswith("address")).split()[1]
        assert address.startswith("127.0.0.1:")
        command = [sys.executable, "-m", "rlxray", "sweep", "sweep.toml", "--ray", address]
        with subprocess.Popen(command, **options) as sweep:
            while not (lab / "pid").exists():
                assert sweep.poll() is None
                time.sleep(0.1)
            os.kill(int((lab / "pid").read_text()), signal.SIGKILL)
            assert sweep.wait(120) == 0
    on_pool = rlxray.run_sweep(lab / "sweep.toml", lab / "pool")
    assert pq.read_table(lab / "out" / "results.parquet").to_pylist() == on_pool.results.to_pylist()


def test_the_index_sorts_draws_curves_and_links_films_to_reports(lab, browser):
    extra = 'analyses = ["evaluate", "explain"]\nframes = 5\nreplay_episodes = 0\n'
    (lab / "sweep.toml").write_text(extra + (CONFIG % f'"{lab}/<b>gone"').replace("[0, 1]", "[0]"))
    done = rlxray.run_sweep(lab / "sweep.toml")
    assert done.failed == 1 and str(lab) not in (lab / "out" / "index.html").read_text()
    with browser.new_context() as context:
        page = context.new_page()
        page.goto((lab / "out" / "index.html").as_uri())
        page.get_by_role("button", name="Mean return").click()
        names = page.locator("#results td:first-child")
        expect(names.first).to_have_text("zoo/ppo")
        expect(names.last).to_have_text("<b>gone")
        page.locator("#curves").scroll_into_view_if_needed()
        page.wait_for_selector("#sweep-training .trace")
        film = page.locator("#films a", has_text="zoo/ppo")
        film.scroll_into_view_if_needed()
        expect(film.locator("video")).to_have_js_property("videoWidth", 600)
        film.click()
        expect(page.locator("h1")).to_have_text("zoo/ppo on CartPole-v1")


def test_local_ray_is_told_to_stay_on_loopback_though_it_was_imported_first(monkeypatch):
    """From the settings alone: Ray is not started."""
    import ray
    from ray._private import ray_constants

    from rlxray.sweep.cluster import on_ray

    seen = []

    def init(*_, **__):
        seen.append((ray_constants.ENABLE_RAY_CLUSTER, dict(os.environ)))
        raise ConnectionError

    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    before = dict(os.environ)
    with pytest.raises(rlxray.InputError):
        next(on_ray([], 1, "local"))
    [(may_leave_loopback, variables)] = seen
    assert not may_leave_loopback and variables["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert ray_constants.ENABLE_RAY_CLUSTER and dict(os.environ) == before


def test_an_interrupted_sweep_writes_what_it_has(lab):
    def stop(stage, done, total):
        if done:
            raise KeyboardInterrupt

    (lab / "sweep.toml").write_text('agents = ["agents.py:rule", "zoo/ppo"]\nepisodes = 1')
    with pytest.raises(KeyboardInterrupt):
        rlxray.run_sweep(lab / "sweep.toml", lab / "out", workers=1, progress=stop)
    first, second = pq.read_table(lab / "out" / "results.parquet").to_pylist()
    assert first["mean_return"] > 0 and "interrupted" in second["error"]
    assert "interrupted" in (lab / "out" / "index.html").read_text()


def test_errors_speak_of_the_files_own_keys(cli, tmp_path):
    (tmp_path / "sweep.toml").write_text('[train]\ngames = ["rlxray/Catch-v0"]\nsteps = -1')
    assert "In [train]: steps cannot be -1" in cli("sweep", "sweep.toml").stderr
    message = "Pass --env file.py:function, or --play, --max-steps 5 and --environment."
    assert in_sweep_words(message) == (
        'Pass env = "file.py:function", or the key play, max_steps = 5 and --environment.'
    )
