import re
from typing import TYPE_CHECKING, Any

import click

from rlxray._internal.errors import InputError
from rlxray._internal.files import PAGE_SUFFIXES, check_target
from rlxray._internal.own_process import import_torch
from rlxray._internal.user_code import find_function
from rlxray.cli import options
from rlxray.cli.console import (
    announce,
    describe,
    print_json,
    say,
    show_diagnosis,
    show_notes,
    working,
)

if TYPE_CHECKING:
    from rlxray.rollouts.evaluation import Evaluation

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
    "--episodes",
    type=options.POSITIVE,
    help="Episodes to play.  [default: 10, or 300 with -o or --failed]",
)
@click.option(
    "--failed",
    metavar="FILE.py:FUNCTION",
    help="Takes an episode, and says whether it failed. Also finds when the agent fails.",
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
@click.option(
    "--min-return",
    type=float,
    callback=options.not_nan,
    help="Exit with 1 if the mean return is lower.",
)
@click.option(
    "--min-success",
    type=click.FloatRange(0, 1),
    callback=options.not_nan,
    metavar="SHARE",
    help="Exit with 1 if a smaller share of episodes, from 0 to 1, ends with info['is_success'].",
)
@options.loading
@options.feature_names
@options.seed
@options.as_json
def evaluate(
    source: str,
    output: str | None,
    failed: str | None,
    hide: list[Any],
    hide_in: str | None,
    ablate: bool,
    min_return: float | None,
    min_success: float | None,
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
        failures = None
        if target or failed:
            own: dict[str, Any] = {
                "failed": find_function(failed) if failed else None,
                "film": bool(target),
            }
            failures = rlxray.find_failures(agent, asked or EPISODES_FOR_A_REPORT, **own, **play)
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
    gates = _gates(scores, min_return, min_success)
    if as_json:
        print_json(
            evaluation_json(scores)
            | diagnosis_json(findings)
            | questions_json(failures, needs, test)
            | {"gates": gates}
        )
    else:
        for gate in gates:
            say(gate["text"], fg="green" if gate["passed"] else "red", bold=True)
        describe(scores.labels)
        say(f"{scores}.")
        show_diagnosis(findings)
        for result in (failures, needs, test):
            if result:
                say(
                    "\nNote: ".join(
                        [str(result), *(n for n in result.notes if n not in str(result))]
                    )
                )
        show_notes(scores.labels)
    if target:
        announce(target, err=as_json)
    raise SystemExit(int(not all(gate["passed"] for gate in gates)))


def _gates(
    scores: "Evaluation", min_return: float | None, min_success: float | None
) -> list[dict[str, Any]]:
    if min_success is not None and scores.success_rate is None:
        raise InputError(
            "--min-success cannot be judged, since no episode ended with info['is_success']. Set "
            "it in the environment, or use --min-return."
        )
    gates = []
    for option, what, value, least in (
        ("min-return", "mean return", scores.mean, min_return),
        ("min-success", "success rate", scores.success_rate, min_success),
    ):
        if least is not None and value is not None:
            passed = value >= least
            text = (
                f"{'Passed' if passed else 'Failed'}: the {what} of {value:.6g} "
                f"{'meets' if passed else 'misses'} the required {least:g}."
            )
            gates.append({"option": option, "least": least, "passed": passed, "text": text})
    return gates
