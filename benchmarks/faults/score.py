"""How often `diagnose` is right on the fault suite, beside zen-rl.

python benchmarks/faults/score.py [FOLDER] [--split held-out] [--peer] [--list]
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from cases import cases

import rlxray

# What each of zen-rl's five modes means in our terms. Its last two only say that the score is low.
PEER_CODES = {
    "LR_TOO_HIGH": "updates-too-large",
    "POLICY_COLLAPSE": "entropy-collapse",
    "ADVANTAGE_NOT_NORMALIZED": "bad-scale",
    "DEAD_RUN": "no-learning",
    "CAPPED_PERFORMANCE": "no-learning",
}


AUDIT_ONLY = ("hidden-state", "reset-leak", "dead-action", "space-mismatch", "shared-observation")
"""A run shows only the symptoms of these. The right answer is a warning that advises an audit."""


def first_and_final(folder, run):
    if quality := json.loads((folder / "done.json").read_text()).get("quality"):
        return quality
    steps, returns = run.returns.finite()
    return returns[:20].mean(), returns[steps >= 0.8 * steps[-1]].mean()


def harmed(folder, run, healthy):
    """It crashed, or it ended below every healthy seed and with under 60% of their usual gain."""
    if json.loads((folder / "done.json").read_text())["crash"]:
        return True
    firsts, finals = np.array(healthy).T
    final, start = first_and_final(folder, run)[1], np.median(firsts)
    return final < finals.min() and final < start + 0.6 * (np.median(finals) - start)


def advises_audit(run):
    found = [each for each in rlxray.diagnose(run) if each.severity != "info"]
    return any("rlxray audit" in each.advice for each in found[:1])


def ours(folder, run):
    """Without the crash, which always comes first and names no cause."""
    found = rlxray.diagnose(run)
    return [each.code for each in found if each.severity != "info" and each.code != "crash"]


def peer(folder, run):
    from zen.detect.rules import detect
    from zen.ingest.tensorboard import load_run

    try:
        logs = load_run(str(next((folder / "board").iterdir())))
    except KeyError:  # The training crashed before it logged anything.
        return []
    return [PEER_CODES[found["mode"]] for found in detect(logs)]


def rate(count, total):
    return f"{count} of {total} ({count / max(total, 1):.0%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default="runs/faults")
    parser.add_argument("--split", default="held-out", choices=["calibration", "held-out"])
    parser.add_argument("--seeds", type=int, nargs="*", help="only the tables of these first seeds")
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--list", action="store_true", help="print every miss and false alarm")
    options = parser.parse_args()
    root = Path(options.folder)
    runs = {case: rlxray.open_run(root / case.name) for case in cases(options.split, options.seeds)}
    baselines = defaultdict(list)
    for case, run in runs.items():
        if case.plant == "healthy":
            baselines[case.task].append(first_and_final(root / case.name, run))
    planted = [case for case in runs if case.code]
    faulty = [
        case for case in planted if harmed(root / case.name, runs[case], baselines[case.task])
    ]
    healthy = [case for case in runs if not case.code]
    print(
        f"{len(planted)} planted, {len(planted) - len(faulty)} dropped "
        f"as harmless, {len(healthy)} healthy\n"
    )
    hidden = [case for case in faulty if case.code in AUDIT_ONLY]
    faulty = [case for case in faulty if case not in hidden]
    planted = [case for case in planted if case.code not in AUDIT_ONLY]
    sent = [case for case in hidden if advises_audit(runs[case])]
    print(f"Faults that only an audit can name: {rate(len(sent), len(hidden))} are sent to it\n")

    print(
        "| | Any warning | Fault found | Right cause first | Healthy runs "
        "with a warning |\n|---|--:|--:|--:|--:|"
    )
    for name, tool in {"rlxray": ours, **({"zen-rl": peer} if options.peer else {})}.items():
        said = {case: tool(root / case.name, runs[case]) for case in faulty + healthy}
        found = [case for case in faulty if case.code in said[case]]
        first = [case for case in found if said[case][0] == case.code]
        alarms = [case for case in healthy if said[case]]
        rates = [
            rate(n, len(faulty))
            for n in (sum(bool(said[c]) for c in faulty), len(found), len(first))
        ]
        print(f"| {name} | {' | '.join(rates)} | {rate(len(alarms), len(healthy))} |")
        if tool is ours:
            counts = [
                Counter(case.code for case in group) for group in (planted, faulty, found, first)
            ]
            misses = [f"{case.name}: {said[case]}" for case in faulty + alarms if case not in first]
            misses += [f"{c.name}: {ours(None, runs[c])}" for c in hidden if c not in sent]

    print("\n| Fault | Planted | Harmful | Found | First |\n|---|--:|--:|--:|--:|")
    for code in counts[0]:
        print(f"| `{code}` | {' | '.join(str(count[code]) for count in counts)} |")
    if options.list:
        print("", *misses, sep="\n")


if __name__ == "__main__":
    main()
