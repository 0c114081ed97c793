"""The public agents of the test data, as `tests/public_agents.py:pong_gru` and so on.

Their own file opens the GRU weights with `torch.load`, which now refuses so old a format.
"""

import importlib.util
import os
from pathlib import Path

from rlxray.loaders.torch_file import read_tensors_in

DATA = Path(os.environ.get("RLXRAY_TEST_DATA", Path(__file__).parents[2] / "shared"))
spec = importlib.util.spec_from_file_location("their_agents", DATA / "public_agents.py")
theirs = importlib.util.module_from_spec(spec)
spec.loader.exec_module(theirs)


def gru_network(path):
    weights = read_tensors_in(path, path.name)
    network = theirs.GruActorCritic(len(weights["actor_linear.bias"]))
    network.load_state_dict(weights)
    return network.eval()


theirs.gru_network = gru_network
breakout_cnn, breakout_gru = theirs.breakout_cnn, theirs.breakout_gru
pong_gru, pong_gru_wrong_input = theirs.pong_gru, theirs.pong_gru_wrong_input
pong_gru_earlier = theirs.pong_gru_earlier
