"""Options that several commands share."""

from collections.abc import Callable
from math import isnan
from typing import Any

import click

from rlxray.agents.labels import PLAY_STYLES

Command = Callable[..., Any]
POSITIVE = click.IntRange(min=1)


def not_nan(_: click.Context, __: click.Parameter, number: float | None) -> float | None:
    """NaN passes every `FloatRange`, since it compares false with both ends."""
    if number is not None and isnan(number):
        raise click.BadParameter("nan is not a number.")
    return number


def comma_separated(_: click.Context, __: click.Parameter, text: str | None) -> list[str] | None:
    return [name.strip() for name in text.split(",")] if text else None


seed = click.option("--seed", type=click.IntRange(min=0), default=0, help="Seeds all play.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the numbers as JSON.")

agent = click.option(
    "--agent", metavar="FILE.py:FUNCTION", help="Makes your own network, for a run's checkpoints."
)

device = click.option(
    "--device",
    help="Where the network runs, such as cpu or cuda:1.  "
    "[default: cpu, but train, distill and a long explain take a GPU if there is one]",
)
env = click.option("--env", metavar="ID", help="A Gymnasium id, or file.py:function.")
feature_names = click.option(
    "--feature-names",
    metavar="A,B,...",
    callback=comma_separated,
    help="A name for each number of a vector observation.",
)
step = click.option("--step", metavar="COLUMN", help="A table's step column, if it is not found.")

_LOADING = [
    env,
    click.option(
        "--play",
        type=click.Choice(PLAY_STYLES),
        help="How actions are picked.  [default: greedy, except on Atari]",
    ),
    click.option(
        "--normalizer",
        metavar="FILE",
        callback=lambda _, __, file: False if file and file.lower() == "none" else file,
        help="An SB3 zip's saved VecNormalize, or 'none'.  [default: looked for beside it]",
    ),
    click.option(
        "--activation",
        metavar="NAME",
        help="Of a checkpoint, such as elu.  [default: from the settings beside it]",
    ),
    click.option(
        "--outputs",
        metavar="A,B,...",
        callback=comma_separated,
        help="What each output of an ONNX model is, such as logits,value.  [default: by name]",
    ),
    agent,
    device,
]


def loading(command: Command) -> Command:
    """Adds the keyword arguments of `load_agent`."""
    for option in reversed(_LOADING):
        command = option(command)
    return command


def take_loading(given: dict[str, Any]) -> dict[str, Any]:
    """Moves what `loading` added out of a command's options."""
    names = ("env", "play", "normalizer", "activation", "outputs", "agent", "device")
    return {name: given.pop(name) for name in names}


def _meanings(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("Give each as MEANING=TAG, such as return=my/score.")
    return {pair.partition("=")[0].strip().lower(): pair.partition("=")[2] for pair in pairs}


meanings = click.option(
    "--meaning",
    "meanings",
    metavar="MEANING=TAG",
    multiple=True,
    callback=_meanings,
    help="The tag that is the return, the entropy and so on, such as return=my/score.",
)


def checking(command: Command) -> Command:
    """Adds `step`, `meanings`, and the keyword arguments of `diagnose`."""
    measure = (
        "A scalar or episode column that says how good the agent really is; "
        "-NAME if lower is better."
    )
    own = "A check of your own, which takes a run and returns a rlxray.Finding or None."
    command = click.option("--true-measure", metavar="NAME", help=measure)(command)
    command = meanings(command)
    return step(
        click.option("--check", "checks", metavar="FILE.py:FUNCTION", multiple=True, help=own)(
            command
        )
    )
