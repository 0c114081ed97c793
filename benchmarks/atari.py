"""IFE against `cnn-attention` on Atari, under Rainbow.

    python benchmarks/atari.py [--games NAME...] [--steps N] [--wide] [--device cuda] [--picture F]

It trains into runs/, and reuses the agents that are there. `--wide` has the paper's widths and
replay ratio, which need a GPU. Scores are of whole games. The masks are measured on every eighth
frame of a stretch of the agent's own play.
"""

import argparse

import cv2
import numpy as np
from timing import RUNS, print_header, print_row

import rlxray
from rlxray.attribution.trust.objects import object_masks, on_objects
from rlxray.envs.camera import decode_picture
from rlxray.sweep.atari_scores import human_normalised

GAMES = {
    "Pong": ("ball", "paddle"),
    "Breakout": ("ball", "paddle"),
    "Boxing": ("boxer", "opponent"),
    "Enduro": ("car", "other cars"),
}
DRAWINGS = {"ife": {"": False}, "cnn-attention": {" resized": True, " re-centred": False}}
WIDE = {
    "preset": "paper",
    # The paper has fifty million steps in which to get going without these.
    "centre": True,
    "contrast": 16,
    "learning_starts": 50_000,
    "exploration_steps": 400_000,
}
EPISODES, FRAMES, SHOWN = 20, 4000, 6


def trained(game, network, options):
    folder = RUNS / ("atari-wide" if options.wide else "atari-laptop") / f"{game}-{network}"
    if not (folder / "agent.safetensors").exists():
        settings = {"network": network, "total_steps": options.steps} | (
            WIDE if options.wide else {}
        )
        rlxray.train("rainbow", f"{game}NoFrameskip-v4", folder, device=options.device, **settings)
    return rlxray.load_agent(folder / "agent.safetensors")


def half_area(grid):
    """The median share of the image that holds half of the mask. A flat mask needs a half."""
    pixels = np.sort(grid.pixels().reshape(len(grid.values), -1))[:, ::-1].cumsum(1)
    return np.median((pixels < pixels[:, -1:] / 2).mean(1))


def strip(screens, grid):
    """Each screen, dark but for where the mask lies."""
    shown = []
    for screen, mask in zip(map(decode_picture, screens), grid.pixels(), strict=True):
        light = cv2.resize(mask / mask.max(), screen.shape[1::-1], interpolation=cv2.INTER_NEAREST)[
            ..., None
        ]
        lit = screen * (0.45 + 0.55 * light) * (1 - 0.4 * light) + 0.4 * light * 255
        shown.append(np.pad(lit, ((2, 2), (2, 2), (0, 0)), constant_values=255))
    return np.hstack(shown).astype(np.uint8)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--steps", type=int, default=400_000)
    parser.add_argument("--games", nargs="+", choices=GAMES, default=["Pong", "Breakout", "Boxing"])
    parser.add_argument("--wide", action="store_true")
    parser.add_argument("--picture")
    options = parser.parse_args()
    print_header(
        "Game, network",
        "Score",
        "Human-normalised",
        "Ball, own boxer or own car",
        "Paddle, opponent or other cars",
        "Half of the mask",
    )
    strips = []
    for game in options.games:
        shown, things = None, GAMES[game]
        for network, drawings in DRAWINGS.items():
            agent = trained(game, network, options)
            scores = rlxray.evaluate(agent, EPISODES, max_steps=27_000)
            played = rlxray.rollout(agent, frames=FRAMES, seed=1)
            steps = np.arange(0, FRAMES, 8)
            attention = rlxray.attention_maps(agent, played.observations[steps])
            masks = object_masks(played, steps)
            for drawing, resized in drawings.items():
                grid = attention.grid(resized=resized)
                found = on_objects(grid, masks)
                print_row(
                    f"{game}, {network}{drawing}",
                    f"{scores.mean:.1f} ± {np.std(scores.returns, ddof=1) / EPISODES**0.5:.1f}",
                    f"{human_normalised(game.lower(), scores.mean):.0%}",
                    *(f"{found.shares[name]:.1%} ({found.ratios[name]:.1f}×)" for name in things),
                    f"{half_area(grid):.1%}",
                )
            # Both networks are shown the same frames, at fixed times of the first one's play.
            times = np.linspace(200, FRAMES - 1, SHOWN).astype(int)
            shown = shown or ([played.screens[t] for t in times], played.observations[times])
            strips.append(
                strip(
                    shown[0], rlxray.attention_maps(agent, shown[1]).grid(resized=network != "ife")
                )
            )
    if options.picture:
        cv2.imwrite(options.picture, np.vstack(strips)[..., ::-1])


if __name__ == "__main__":
    main()
