"""An analyser and a check of your own.

rlxray report RUN --analyser examples/own_analysis.py:best_so_far
rlxray check RUN --check examples/own_analysis.py:short_episodes
"""

import numpy as np

import rlxray


def best_so_far(run):
    steps, returns = run.curve("return")
    return rlxray.Chart(
        "Best episode so far",
        "A long flat stretch means that nothing new is being found.",
        [rlxray.Line("Best", steps, np.maximum.accumulate(returns))],
        y_label="return",
    )


def short_episodes(run):
    lengths = run.curve("length").values[-50:]
    if len(lengths) and lengths.mean() < 30:
        message = f"The last episodes take only {lengths.mean():.0f} steps."
        return rlxray.Finding("short-episodes", "warning", message, chart="length")
