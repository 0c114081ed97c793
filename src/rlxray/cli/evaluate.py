import re
from typing import Any

import click

from rlxray._internal.files import PAGE_SUFFIXES, check_target
from rlxray._internal.own_process import import_torch
from rlxray.cli import options
from rlxray.cli.console import announce, describe, print_json, say, show_diagnosis, working

EPISODES, EPISODES_FOR_A_REPORT = 10, 300


def _regions(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[Any]:
    """Numbers are a box, and anything else is the name of a feature."""
    found: list[Any] = []
    for text in texts:
        edges = re.split(r"[,:;\s]+", text.strip("()[] "))
        is_box = all(re.fullmatch(r"-?[0-9]{1,9}", edge) for edge in edges)
        found.append(tuple(map(int, edges)) if is_box else text)
    return found


@click.command()
@click.argument("source", metavar="AGENT")
@click.option(
    "-o", "--output", metavar="FILE", help="An .html report on when it fails, with films."
)
@click.option(
    "--episodes", type=options.POSITIVE, help="Episodes to play.  [default: 10, or 300 with -o]"
)
@click.option("--max-steps", type=options.POSITIVE, default=108_000, help="Cuts an episode.")
@click.option(
    "--hide",
    metavar="REGION",
    multiple=True,
    callback=_regions,
    help="Also score it without TOP,BOTTOM,LEFT,RIGHT of its image, or without a feature. "
    "Repeat it to hide several together.",
)
@click.option("--hide-in", metavar="KEY", help="Which image of a Dict.  [default: the first]")
@click.option("--ablate", is_flag=True, help="Also hide each feature in turn, and say what can go.")
@options.loading
@options.feature_names
@options.seed
@options.as_json
def evaluate(
    source: str,
    output: str | None,
    hide: list[Any],
    hide_in: str | None,
    ablate: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Score AGENT on whole, seeded episodes. With -o, also find when and how it fails."""
    if hide_in is not None and not hide:
        raise click.UsageError("--hide-in needs --hide.")
    target = None if output is None else check_target(output, PAGE_SUFFIXES, [source])

    import_torch()
    import rlxray
    from rlxray.explain.load_check import check_scores
    from rlxray.report.json_output import diagnosis_json, evaluation_json, questions_json

    play = {name: given.pop(name) for name in ("seed", "max_steps")}
    asked = given.pop("episodes")
    with working() as progress:
        agent, play["progress"] = rlxray.load_agent(source, **given), progress
        test = (
            rlxray.hide_region(agent, hide, asked or EPISODES, part=hide_in, **play)
            if hide
            else None
        )
        needs = (
            rlxray.ablate_features(agent, **play, **{"episodes": asked} if asked else {})
            if ablate
            else None
        )
        failures = (
            rlxray.find_failures(agent, asked or EPISODES_FOR_A_REPORT, **play) if target else None
        )
        tested = test or needs
        scores = (
            failures.scores
            if failures
            else tested.clean
            if tested
            else rlxray.evaluate(agent, asked or EPISODES, **play)
        )
        findings = check_scores(agent, scores, play["seed"], progress)
        if target:
            rlxray.write_report(target, findings, failures, needs, test, progress=progress)
    if as_json:
        print_json(
            evaluation_json(scores)
            | diagnosis_json(findings)
            | questions_json(failures, needs, test)
        )
    else:
        describe(scores.labels)
        say(scores)
        show_diagnosis(findings)
        for result in (failures, needs, test):
            if result:
                say(
                    "\nNote: ".join(
                        [str(result), *(n for n in result.notes if n not in str(result))]
                    )
                )
    if target:
        announce(target, err=as_json)
