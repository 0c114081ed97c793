from pathlib import Path
from typing import Any

import click

from rlxray.cli import options
from rlxray.cli.console import announce, describe, say, show_notes, working
from rlxray.networks.names import FEEDFORWARD_NETWORKS


@click.command()
@click.argument("source", metavar="TEACHER")
@click.option("-o", "--output", metavar="FILE", required=True, help="The .safetensors to write.")
@click.option(
    "--network",
    type=click.Choice(FEEDFORWARD_NETWORKS),
    default="cnn",
    help="The student's network.",
)
@click.option("--rounds", type=options.POSITIVE, default=8, help="Rounds of play and training.")
@click.option("--frames", type=options.POSITIVE, default=8000, help="Steps played in a round.")
@click.option("--episodes", type=options.POSITIVE, default=5, help="Episodes to score it on.")
@click.option("--credit", default="", help="A line on the teacher's source, kept in the file.")
@options.loading
@options.seed
def distill(source: str, output: str, **settings: Any) -> None:
    """Fit a small student, which sees the screen, to TEACHER's choices."""
    import rlxray
    from rlxray.cli.gpu import chosen_gpu

    with working() as progress:
        loading = options.take_loading(settings)
        teacher = rlxray.load_agent(source, **loading)
        if not loading["device"]:
            teacher = teacher.on(chosen_gpu("the teacher and the student", [teacher]))
        distilled = rlxray.distill(teacher, output, progress=progress, **settings)
    describe(distilled.scores.labels)
    say(distilled.scores)
    say(
        f"It takes the teacher's best action in {distilled.agreement:.0%} of new states; "
        f"one fixed action would in {distilled.chance_agreement:.0%}."
    )
    if "attention" in distilled.student.outputs:
        say("Its attention is the student's own. The teacher may look elsewhere.")
    show_notes(distilled.scores.labels)
    announce(Path(output).expanduser())
