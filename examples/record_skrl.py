"""Record a training of skrl. The lines marked `rlxray` are all that is added."""

from skrl.envs.wrappers.torch import wrap_env
from skrl.utils.runner.torch import Runner
from tensor_task import Reach

import rlxray  # rlxray


def settings(steps):
    def model(kind, source, output):
        layers = {"name": "net", "input": source, "layers": [32, 32], "activations": "elu"}
        return {"class": kind, "network": [layers], "output": output}

    scalers = [f"{name}_preprocessor" for name in ("observation", "state", "value")]
    return {
        "seed": 0,
        "models": {
            "separate": True,
            "policy": model("GaussianMixin", "OBSERVATIONS", "ACTIONS"),
            "value": model("DeterministicMixin", "STATES", "ONE"),
        },
        "memory": {"class": "RandomMemory", "memory_size": -1},
        "agent": {
            "class": "PPO",
            "rollouts": 24,
            "learning_epochs": 4,
            "experiment": {"write_interval": 0, "checkpoint_interval": 0},
            **dict.fromkeys(scalers, "RunningStandardScaler"),
        },
        "trainer": {
            "class": "SequentialTrainer",
            "timesteps": steps,
            "headless": True,
            "close_environment_at_exit": False,
        },
    }


def train(folder, steps=1200):
    runner = Runner(wrap_env(Reach(), "isaaclab"), settings(steps))
    recorder = rlxray.Recorder(folder)  # rlxray
    recorder.watch(runner)  # rlxray
    runner.run("train")
    recorder.close()  # rlxray
    return runner


if __name__ == "__main__":
    train("runs/skrl")
