"""Progress on stderr, results on stdout."""

import re
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from rlxray._internal.privacy import without_secrets
from rlxray._internal.progress import Progress
from rlxray._internal.wording import counted

if TYPE_CHECKING:
    from rlxray.agents.labels import Labels
    from rlxray.attribution.trust.verdicts import TrustPanel
    from rlxray.diagnosis.finding import Diagnosis
    from rlxray.explain.answers import Answer
    from rlxray.metrics.comparison import Comparison
    from rlxray.robustness.stress_report import StressTest

LOG_EVERY_SECONDS = 10
MOST_PAIRS = 6
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Without secrets, and with what would steer a terminal spelled out, such as \\x1b."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], without_secrets(str(text)))


def say(text: object, **style: Any) -> None:
    """The one way to the terminal. `style` is as for `click.secho`."""
    (click.secho if style.keys() - {"err"} else click.echo)(printable(text), **style)


def say_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: Collection[int] = (0,)
) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [
        Column(Text(printable(heading)), justify="left" if index in text_columns else "right")
        for index, heading in enumerate(headings)
    ]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    # A log gets whole lines, and a terminal its own width.
    console = Console(color_system=None, width=None if sys.stdout.isatty() else 1000)
    with console.capture() as captured:
        console.print(table)
    say("\n".join(map(str.rstrip, captured.get().splitlines())))


def print_json(data: Any) -> None:
    from rlxray.report.serialise import plain_json

    click.echo(plain_json(data))


@contextmanager
def working(resumable: bool = False) -> Iterator[Progress]:
    """Show progress. What the user's code prints goes to stderr too, so that stdout stays clean."""
    with redirect_stdout(sys.stderr):
        try:
            if sys.stderr.isatty():
                yield from _bars()
            else:
                yield _lines()
        except KeyboardInterrupt:
            if resumable:
                say("The work so far is kept, and the same command goes on from it.")
            raise


def describe(labels: "Labels") -> None:
    where = f"{labels.environment}, {labels.play} play" if labels.play else "logged observations"
    say(f"{labels.agent} on {where}")


def show_notes(labels: "Labels") -> None:
    if labels.protocol:
        say(f"Protocol: {labels.protocol}")
    for note in labels.notes:
        say(f"Note: {note}")


def show_diagnosis(diagnosis: "Diagnosis", notes: Sequence[str] = (), checks: bool = True) -> None:
    colours = {"info": "blue", "warning": "yellow", "error": "red"}
    for finding in diagnosis:
        indent = "  " if finding.cause else ""
        heading = f"{indent}{finding.severity}: {finding.code}"
        say(heading, fg=colours[finding.severity], bold=True, nl=False)
        steps = " ({} {:,} to {:,})".format(diagnosis.unit, *finding.steps) if finding.steps else ""
        symptom = f" (likely from {finding.cause})" if finding.cause else ""
        say(f"{symptom}{steps}\n{indent}  {finding.message}")
        if finding.advice and not finding.cause:
            say(f"  Try: {finding.advice}")
    for note in notes:
        say(f"Note: {note}")
    alike = defaultdict(list)
    for check in diagnosis.checks if checks else ():
        # Beside a finding, what each other check measured would push it off the screen.
        brief = check.status == "passed" and any(f.severity != "info" for f in diagnosis)
        alike[check.status, "" if brief else check.text].append(check.code)
    # Checks that lack different data often have one remedy, which is then said once.
    remedies = Counter(_last_sentence(text) for status, text in alike if status == "skipped")
    for status, text in list(alike):
        if status == "skipped" and remedies[remedy := _last_sentence(text)] > 1 and remedy != text:
            alike[status, remedy] += alike.pop((status, text))
    for status, heading in (
        ("passed", "Checked for {}: none found."),
        ("skipped", "Could not check for {}."),
    ):
        for (outcome, text), codes in alike.items():
            if outcome == status:
                line = f"{heading.format(', '.join(codes))} {text}".rstrip()
                say(line, dim=len(diagnosis.checks) > 1)


def _last_sentence(text: str) -> str:
    return text.rpartition(". ")[2]


def exit_on_faults(diagnoses: Sequence["Diagnosis"], strict: bool, as_json: bool) -> NoReturn:
    """With 1 on a warning or an error or, if `strict`, where nothing could be concluded."""
    troubled = any(finding.severity != "info" for each in diagnoses for finding in each)
    doubted = [each for each in diagnoses if strict and each.doubt]
    for each in doubted:
        say(f"{each.subject} fails --strict: {each.doubt}.", fg="red", bold=True, err=as_json)
    raise SystemExit(int(troubled or bool(doubted)))


def show_comparison(comparison: "Comparison") -> None:
    say(comparison, bold=True)
    for group in comparison.groups:
        score = f"{group.statistic} {group.iqm:.4g}" if group.iqm else "no score"
        if len(comparison.charts) > 1 and group.by_environment:
            real = ", ".join(f"{each:.4g} on {task}" for task, each in group.by_environment.items())
            score = (
                f"{real}; scaled {score}"
                if comparison.normalised and comparison.groups[1:]
                else real
            )
        say(f"{group.name}: {counted(len(group.runs), 'run')}, {score}")
    for each in comparison.improvements[:MOST_PAIRS]:
        say(f"A seed of {each.better} beats one of {each.worse}: {each.probability:.0%}")
    for note in comparison.notes:
        say(f"Note: {note}")


def show_answers(answers: Iterable["Answer"]) -> None:
    for answer in answers:
        say(answer.question, bold=True)
        say(f"  {answer.text}")


def show_stress(test: "StressTest") -> None:
    rows = []
    for each in test.disturbances:
        if each.trials or each.quotient:
            curve = ", ".join(f"{_strength(t.strength)}: {t.score.value:.4g}" for t in each.trials)
            at = f" at {each.strength:g}" if 0 < (each.strength or 0) < float("inf") else ""
            turned = f"{each.quotient.value:.2f}{at}" if each.quotient else ""
            changed = "" if each.success_rate is None else f"{each.success_rate:.0%}"
            rows.append((each.name, turned, changed, _strength(each.breaking_point), curve))
    say(test.verdict)
    say_table(
        ("", "direction kept (Λ)", "actions changed", "breaks at", "return by strength"),
        rows,
        (0, 1, 4),
    )
    for reason in dict.fromkeys(each.not_applicable for each in test.disturbances):
        names = [each.name for each in test.disturbances if each.not_applicable == reason]
        if reason:
            say(f"{', '.join(names)}: not applicable. {reason}")
    for note in test.notes:
        say(f"Note: {note}")
    if test.cut:
        say(f"Episodes were stopped after {test.max_steps:,} steps.")


def _strength(strength: float | None) -> str:
    return "" if strength is None else "least" if strength == float("inf") else f"{strength:g}"


def show_trust(trust: "TrustPanel") -> None:
    from rlxray.attribution.trust.verdicts import YARDSTICKS

    columns = {"faithfulness": {name: f"{area:.2f}" for name, area in trust.faithfulness.items()}}
    if trust.randomisation:
        found = trust.randomisation.correlations
        columns["random weights"] = {
            name: f"{stages[-1]:z.2f}".replace("nan", "") for name, stages in found.items()
        }
    if trust.objects:
        columns["on objects"] = {name: f"{on.ratio:.1f}x" for name, on in trust.objects.items()}
    columns["verdict"] = {
        name: verdict.level + f": {verdict.text}" * (verdict.level != "supported")
        for name, verdict in trust.verdicts.items()
        if name not in YARDSTICKS
    }
    rows = [
        (trust.titles[name], *(column.get(name, "") for column in columns.values()))
        for name in trust.faithfulness
    ]
    say_table((trust.part, *columns), rows, text_columns=(0, len(columns)))
    say(trust.advice)
    for note in trust.notes:
        say(f"Note: {note}")


def announce(path: Path, err: bool = False) -> None:
    say(f"Wrote {path} ({path.stat().st_size / 1e6:.2f} MB)", err=err)


def _bars() -> Iterator[Progress]:
    from rich import console, markup, progress

    # Without a thread of its own, which would keep play from forking.
    with progress.Progress(console=console.Console(stderr=True), auto_refresh=False) as bars:
        tasks: dict[str, progress.TaskID] = {}
        next_drawing = 0.0

        def update(stage: str, done: int, total: int) -> None:
            nonlocal next_drawing
            if stage not in tasks:
                tasks[stage] = bars.add_task(markup.escape(printable(stage)))
            bars.update(tasks[stage], completed=done, total=total)
            if done == total or time.monotonic() >= next_drawing:
                bars.refresh()
                next_drawing = time.monotonic() + 0.1

        yield update


def _lines() -> Progress:
    """For logs: a line as each stage starts, and then now and again."""
    due: dict[str, float] = {}

    def update(stage: str, done: int, total: int) -> None:
        if time.monotonic() >= due.get(stage, 0):
            due[stage] = time.monotonic() + LOG_EVERY_SECONDS
            say(f"{stage}: {done:,} of {total:,}", err=True)

    return update
