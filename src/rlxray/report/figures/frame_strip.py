"""A strip of frames with their overlays: a row for each agent and map."""

import textwrap

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from rlxray._internal.privacy import without_secrets
from rlxray.report.contents import Results
from rlxray.report.film_columns import columns_of
from rlxray.report.overlays import COLOURS, MEANINGS

FRAMES, FRAME_INCHES = 6, 1.5


def draw_strip(figure: Figure, results: Results) -> None:
    columns = columns_of(results)
    count = min(len(column.view.pictures) for column in columns)
    frames = np.unique(((np.arange(FRAMES) + 0.5) * count / FRAMES).astype(int))
    rows = [
        (f"{column.name}\n" * (len(columns) > 1) + panes[0][0], [pane for _, pane in panes])
        for column in columns
        for panes in zip(*map(column.panes, frames), strict=True)
    ]
    heights = [FRAME_INCHES * row[0].shape[0] / row[0].shape[1] for _, row in rows]
    figure.set_size_inches(FRAME_INCHES * len(frames) + 0.5, sum(heights) + 0.6)
    grid = figure.subplots(len(rows), len(frames), squeeze=False, height_ratios=heights)
    for line, (title, pictures) in zip(grid, rows, strict=True):
        parts = without_secrets(title).splitlines()
        line[0].set_ylabel("\n".join(textwrap.fill(part, 22) for part in parts))
        for axes, picture in zip(line, pictures, strict=True):
            axes.imshow(picture)
            axes.set(xticks=[], yticks=[], frame_on=False)
    for axes, frame in zip(grid[0], frames, strict=True):
        axes.set_title(f"frame {frame}", loc="center")
    used = {name for column in columns for each in column.shown for name in each.strength}
    if keys := [
        Patch(color="#" + bytes(COLOURS[name]).hex(), label=MEANINGS[name])
        for name in COLOURS
        if name in used
    ]:
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), fontsize=8)
