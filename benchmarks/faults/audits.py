"""How often `audit_env` names a planted mistake, beside Gymnasium's and SB3's `check_env`.

python benchmarks/faults/audits.py [--split calibration | --split standard] [--list]
"""

import argparse
import time
import warnings
from collections import Counter
from functools import partial

import calibration_envs
import gymnasium as gym
import held_out_envs
from gymnasium.utils.env_checker import check_env as gymnasium_check
from stable_baselines3.common.env_checker import check_env as sb3_check

import rlxray

MODULES = {"calibration": calibration_envs, "held-out": held_out_envs}
FAMILIES = ("classic_control", "toy_text", "box2d", "mujoco")
ATARI = [f"ALE/{game}-v5" for game in ("Pong", "Breakout", "Seaquest", "Freeway", "MsPacman")]


def standard_ids():
    newest = {
        spec.name: env_id
        for env_id, spec in sorted(gym.registry.items())
        if any(f"gymnasium.envs.{family}" in str(spec.entry_point) for family in FAMILIES)
    }
    return [*newest.values(), *ATARI]


def complaints(checker, make_env):
    """The first words of each error or warning."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            checker(make_env())
            errors = []
        except Exception as error:
            errors = [error]
    return {str(each)[:50] for each in [*errors, *(w.message for w in caught)]}


def warned(audit):
    return [finding.code for finding in audit if finding.severity != "info"]


def standard(listed):
    print("| Environment | Seconds | Steps | Warnings | Remarks |\n|---|--:|--:|---|---|")
    for env_id in standard_ids():
        began = time.perf_counter()
        audit = rlxray.audit_env(env_id)
        remarks = [finding.code for finding in audit if finding.severity == "info"]
        cells = [f"{time.perf_counter() - began:.1f}", f"{audit.steps:,}"]
        cells += [", ".join(warned(audit)), ", ".join(remarks)]
        print(f"| {env_id} | {' | '.join(cells)} |", flush=True)
        for finding in audit if listed else ():
            print(f"    {finding.message}")


def planted(module, listed):
    """A peer finds a mistake if it says anything that it does not say of the healthy task."""
    peers = [partial(check, skip_render_check=True) for check in (gymnasium_check, sb3_check)]
    counts = {column: Counter() for column in ("Cases", "Named", "First", "Gymnasium", "SB3")}
    for task, variants in module.VARIANTS.items():
        usual = [complaints(peer, partial(module.make, task)) for peer in peers]
        for variant, code in variants.items():
            if code == "misleading-reward":  # Only a training can show that.
                continue
            make_env = partial(module.make, task, variant)
            audit = rlxray.audit_env(make_env)
            said = warned(audit)
            hits = [True, code in said if code else bool(said), said[:1] == [code]]
            hits += [bool(complaints(p, make_env) - u) for p, u in zip(peers, usual, strict=True)]
            for count, hit in zip(counts.values(), hits, strict=True):
                count[code or "healthy, with a warning"] += hit
            if listed and said != [code] * bool(code):
                print(task, variant, *(f"\n    {f.severity} {f.code}: {f.message}" for f in audit))
    print(f"| Fault | {' | '.join(counts)} |\n|---|{'--:|' * len(counts)}")
    for count in counts.values():
        count["all faults"] = count.total() - count["healthy, with a warning"]
    for code in counts["Cases"]:
        print(f"| {code} | {' | '.join(str(count[code]) for count in counts.values())} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="held-out", choices=[*MODULES, "standard"])
    parser.add_argument("--list", action="store_true", help="print what is said of each surprise")
    options = parser.parse_args()
    if options.split == "standard":
        standard(options.list)
    else:
        planted(MODULES[options.split], options.list)


if __name__ == "__main__":
    main()
