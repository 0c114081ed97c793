import re
from typing import Any

import click

from rlxray.cli import options
from rlxray.cli.console import describe, print_json, say, show_diagnosis, working


def _region(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Any:
    """Numbers are a box, and anything else is the name of a feature."""
    if len(texts) > 1:
        raise click.BadParameter("Hide one region at a time.")
    text = texts[0] if texts else None
    edges = re.split(r"[,:;\s]+", (text or "").strip("()[] "))
    return tuple(map(int, edges)) if all(re.fullmatch(r"-?[0-9]{1,9}", e) for e in edges) else text


@click.command()
@click.argument("source", metavar="AGENT")
@click.option("--episodes", type=options.POSITIVE, default=10, help="Episodes to play.")
@click.option("--max-steps", type=options.POSITIVE, default=108_000, help="Cuts an episode.")
@click.option(
    "--hide",
    metavar="REGION",
    multiple=True,
    callback=_region,
    help="Also score it without TOP,BOTTOM,LEFT,RIGHT of its observation, or without a feature.",
)
@click.option("--hide-in", metavar="KEY", help="Which image of a Dict.  [default: the first]")
@options.loading
@options.seed
@options.as_json
def evaluate(source: str, hide: Any, hide_in: str | None, as_json: bool, **given: Any) -> None:
    """Score AGENT on whole, seeded episodes."""
    if hide_in is not None and hide is None:
        raise click.UsageError("--hide-in needs --hide.")

    import rlxray
    from rlxray.explain.load_check import check_scores
    from rlxray.report.json_output import diagnosis_json, evaluation_json, hidden_json

    play = {name: given.pop(name) for name in ("episodes", "seed", "max_steps")}
    with working() as progress:
        agent, test = rlxray.load_agent(source, **given), None
        if hide is not None:
            test = rlxray.hide_region(agent, hide, part=hide_in, progress=progress, **play)
        scores = test.clean if test else rlxray.evaluate(agent, progress=progress, **play)
        findings = check_scores(agent, scores, play["seed"], progress)
    if as_json:
        hidden = {"hidden": hidden_json(test)} if test else {}
        print_json(evaluation_json(scores) | diagnosis_json(findings) | hidden)
        return
    describe(scores.labels)
    say(scores)
    show_diagnosis(findings)
    if test:
        say("\nNote: ".join([str(test), *test.notes]))
