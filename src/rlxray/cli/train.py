import tomllib
from typing import Any

import click

from rlxray._internal.own_process import import_torch
from rlxray.cli import options
from rlxray.cli.console import announce, say, working
from rlxray.networks.names import FRAME_NETWORKS
from rlxray.training.settings import ALGORITHMS, PLAIN, PRESETS, ROBUST_LOSSES


def _settings(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(pair.lower() for pair in pairs))
    except tomllib.TOMLDecodeError:
        raise click.BadParameter(
            "Give each once, as NAME=VALUE, with a number, true or false."
        ) from None


@click.command()
@click.argument("algorithm", metavar="{rainbow|a3c}", type=click.Choice(list(ALGORITHMS)))
@click.option("--env", metavar="ID", required=True, help="A Gymnasium id, or file.py:function.")
@click.option("-o", "--output", metavar="RUN", required=True, help="The folder to record into.")
@click.option("--network", type=click.Choice(FRAME_NETWORKS), default="ife")
@click.option("--preset", type=click.Choice(PRESETS), default="laptop")
@click.option("--steps", "total_steps", type=float, help="The budget.  [default: the preset's]")
@click.option(
    "--stop-at",
    type=float,
    help="Stop at this mean return; inf never stops.  [default: the environment's threshold]",
)
@click.option("--plain", is_flag=True, help="rainbow: double DQN and nothing more.")
@click.option("--noisy", is_flag=True, default=None, help="rainbow: explore with noisy layers.")
@click.option("--distributional", is_flag=True, help="rainbow: learn 51 atoms for each Q-value.")
@click.option("--robust", type=click.Choice(ROBUST_LOSSES), help="rainbow: a robust loss.")
@click.option(
    "--set", "changes", metavar="NAME=VALUE", multiple=True, callback=_settings, help="Any setting."
)
@options.device
@options.seed
def train(
    algorithm: str,
    env: str,
    output: str,
    plain: bool,
    distributional: bool,
    changes: dict[str, Any],
    **given: Any,
) -> None:
    """Train an agent on pixels, and leave RUN/agent.safetensors.

    After a stop or a kill, the same command goes on from the last save.
    """
    if algorithm != "rainbow" and (plain or distributional or given["noisy"] or given["robust"]):
        raise click.UsageError("--plain, --noisy, --distributional and --robust are for rainbow.")

    import_torch()
    import rlxray
    from rlxray.cli.gpu import chosen_gpu

    settings: dict[str, Any] = (PLAIN if plain else {}) | ({"atoms": 51} if distributional else {})
    settings |= {name: value for name, value in given.items() if value is not None} | changes
    settings["device"] = settings.get("device") or chosen_gpu("training")
    with working(resumable=True) as progress:
        trained = rlxray.train(algorithm, env, output, progress=progress, **settings)
    if trained.steps == trained.first_step:
        say(f"Done already, at step {trained.steps:,}. Raise --steps or --stop-at to go on.")
        return
    resumed = f", resumed from {trained.first_step:,}" if trained.first_step else ""
    say(f"{'Solved' if trained.solved else 'Stopped'} at step {trained.steps:,}{resumed}.")
    if trained.recent_return is None:
        say("No episode ended.")
    else:
        say(f"The last training episodes, up to 200, averaged {trained.recent_return:.4g}.")
    if not trained.updates:
        say("It learned nothing: the steps ran out before learning_starts. Raise --steps.")
    announce(trained.path)
