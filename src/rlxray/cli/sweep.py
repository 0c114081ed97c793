from typing import Any

import click

from rlxray._internal.wording import counted
from rlxray.cli import options
from rlxray.cli.console import announce, print_json, say, working


@click.command()
@click.argument("config")
@click.option("-o", "--output", metavar="FOLDER", help="In place of the file's `output`.")
@click.option("--workers", type=options.POSITIVE, help="Jobs at a time.  [default: every core]")
@click.option("--ray", metavar="ADDRESS", help="A Ray cluster, or 'local' for a new one here.")
@options.as_json
def sweep(config: str, as_json: bool, **given: Any) -> None:
    """Score, explain or train everything that the TOML file CONFIG names.

    A second run does only what is missing or has changed. Exits with 1 if a job failed.
    """
    import rlxray

    with working(resumable=True) as progress:
        done = rlxray.run_sweep(config, progress=progress, **given)
    rows = done.results.to_pylist()
    if as_json:
        print_json({"results": rows, "reused": done.reused, "failed": done.failed})
    else:
        ran = len(rows) - done.reused - done.failed
        say(f"{ran} done, {done.reused} reused, {done.failed} failed.", bold=True)
        first_with: dict[str, str] = {}
        for row in rows:
            first = first_with.setdefault(row["error"], row["agent"])
            repeated = row["error"] and first != row["agent"]
            say(f"{row['agent']}: {f'failed as {first} did.' if repeated else _outcome(row)}")
            if row["notes"]:
                say(f"  Note: {row['notes']}")
    for name in ("results.parquet", "index.html"):
        announce(done.folder / name, err=as_json)
    raise SystemExit(int(done.failed > 0))


def _outcome(row: dict[str, Any]) -> str:
    if row["error"] or row["mean_return"] is None:
        return f"failed. {row['error']}" if row["error"] else "done"
    error = "" if row["standard_error"] is None else f" ± {row['standard_error']:.3g}"
    cut = f", {row['cut_episodes']} cut at max_steps" if row["cut_episodes"] else ""
    played = counted(row["episodes"], "episode")
    return f"mean return {row['mean_return']:.5g}{error} over {played}{cut}"
