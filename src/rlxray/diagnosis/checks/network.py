"""Checks on the network's numbers: NaNs, gradients, units and rank."""

import numpy as np

from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.evidence import LOST_FOR_GOOD, Evidence, NoData, is_critic
from rlxray.diagnosis.trends import span_where, typical
from rlxray.metrics.network import LayerHistory, gradient_norm
from rlxray.runs.run import Curve

VANISHED = 1e-5
EXPLODED = 1e4
DORMANT, DEAD = 0.85, 0.95
SMALLEST_LAYER = 8
_ORIGINS = ("observation", "reward", "loss", "gradient", "weight")


@check("non-finite", order=120, order_if={"from_environment": 10}, shows_health=False)
def non_finite(evidence: Evidence) -> CheckResult:
    """Whether an observation, reward, loss, gradient or weight was ever NaN or infinite."""
    run = evidence.run
    if not (len(run.scalars) or len(run.episodes) or len(run.events)):
        raise NoData("Nothing has been logged yet.")
    found = [(e["step"], e["text"]) for e in run.events.to_pylist() if e["kind"] == "non-finite"]
    # Means over no episodes, and the explained variance of a constant, are NaN in healthy runs.
    tags = [t for t in run.tags if "loss" in t.lower() and "explained" not in t.lower()]
    tags += [run.meanings[name] for name in ("kl", "value") if name in run.meanings]
    curves = {f"loss {tag}" if "loss" in tag.lower() else tag: run.curve(tag) for tag in tags}
    if not run.starts:  # Many trainers log NaN for a loss until they begin to learn.
        curves = {name: _unless_warming_up(curve, evidence) for name, curve in curves.items()}
    curves["reward of an episode"] = run.episode_curve("return")
    if (means := run.meaning("return")) and np.isfinite(means.values).any():
        lost = _since_last_recovery(means)
        curves |= {"return": lost} if len(lost.steps) >= 3 else {}
    if norm := run.meanings.get("gradient_norm"):
        curves[norm] = _since_last_recovery(run.curve(norm))
    for name, history in evidence.layers["gradient"].items():
        curves[f"gradient of {name}"] = _since_last_recovery(Curve(history.steps, history.rms))
    for name, (steps, values) in curves.items():
        found += [(int(step), name) for step in steps[~np.isfinite(values)][:1]]
    if not found:
        count = sum(len(curve.steps) for curve in curves.values())
        if not (count or len(run.layers) or run.returns):
            raise NoData("It needs losses or returns.")
        return Passed("Every loss and return that was logged is finite.")

    def stage(text: str) -> int:
        return next((k for k, origin in enumerate(_ORIGINS) if text.startswith(origin)), 2)

    step, where = min(found, key=lambda pair: (pair[0], stage(pair[1])))
    outside = stage(where) < 2
    charts = {tag: meaning for meaning, tag in run.meanings.items()}
    return problem(
        "error",
        f"The first NaN or infinity was in the {where.removeprefix('loss ')}, {run.when(step)}.",
        "Look in the environment for a division by zero or an unstable simulation."
        if outside
        else (
            "Lower the learning rate and clip gradients. "
            "Look for a log, root or division of zero in the loss."
        ),
        (step, max(step, run.last_step)),
        charts.get(
            where.removeprefix("loss "), "return" if outside or not len(run.layers) else "gradients"
        ),
        {"where": where, "from_environment": outside},
    )


def _unless_warming_up(loss: Curve, evidence: Evidence) -> Curve:
    """A loss that was never a number is an unused one, unless the return is lost too."""
    finite, returns = np.isfinite(loss.values), evidence.run.returns
    if finite.any():
        return Curve(*(part[finite.argmax() :] for part in loss))
    unused = returns and np.isfinite(returns.values[-1]) and not evidence.poor
    return Curve(loss.steps[:0], loss.values[:0]) if unused else loss


def _since_last_recovery(gradient: Curve) -> Curve:
    """Mixed precision overflows a gradient now and then, skips that update, and goes on."""
    finite = np.isfinite(gradient.values)
    first = len(finite) - int(finite[::-1].argmax()) if finite.any() else 0
    one_more_skip = len(finite) - first == 1 and not finite[:first].all()
    return Curve(*(part[first + one_more_skip :] for part in gradient))


@check("vanishing-gradients", order=150)
def vanishing_gradients(evidence: Evidence) -> CheckResult:
    """Whether a layer's gradient is far smaller than the others."""
    layers = evidence.layers
    evidence.direct(layers["gradient"] or None, evidence.record)
    sizes = {}
    for name, weight in layers["weight"].items():
        gradient, update = layers["gradient"].get(name), layers["update"].get(name)
        if gradient and weight.size > 1:
            sizes[name] = typical(Curve(gradient.steps, gradient.rms), 0, 0.5)
        elif update and not update.rms.any():
            sizes[name] = 0.0
    # The critic's gradients grow with the rewards, so each side is compared only with itself.
    for critic in (False, True):
        side = {
            name: size
            for name, size in sizes.items()
            if is_critic(name) == critic and name.endswith("weight")
        }
        if side and min(side.values()) < VANISHED * max(side.values()):
            low, high = min(side, key=side.__getitem__), max(side, key=side.__getitem__)
            return problem(
                "warning",
                f"The gradient of {low} is {side[low]:.1g}, against {side[high]:.1g} "
                f"for {high}, so that layer barely learns.",
                "Look for a detach() or no_grad() above it. Replace deep stacks of "
                "sigmoids with ReLU, or add skip connections.",
                (0, evidence.run.last_step),
                "gradients",
                {"layer": low, "gradient": side[low], "largest": side[high]},
            )
    known = sizes.values() or [0.0]
    return Passed(f"The layers' gradients lie between {min(known):.1g} and {max(known):.1g}.")


@check("exploding-gradients", order=110, order_if={"abrupt": 60})
def exploding_gradients(evidence: Evidence) -> CheckResult:
    """Whether the gradient's norm grew by orders of magnitude."""
    norm = gradient_norm(evidence.layers) or evidence.run.meaning("gradient_norm")
    norm = norm and norm.finite()
    # A run that blows up at once never reaches ten updates.
    if norm is None or (norm.values > 0).sum() < 2:
        raise NoData(f"It needs the gradient's norm before clipping. {evidence.record}")
    steps, values = norm.steps[norm.values > 0], norm.values[norm.values > 0]
    if not len(evidence.run.layers) and np.mean(values > 0.999 * values.max()) > 0.2:
        raise NoData(
            f"The logged norm is already clipped, at {values.max():.3g}, so it cannot show this."
        )
    growth = values.max() / values[0]
    if growth < EXPLODED or not (growth > EXPLODED**2 or evidence.weak or evidence.fall):
        return Passed(f"The norm began at {values[0]:.2g}, and reached {values.max():.2g} at most.")
    return problem(
        "warning",
        f"The gradient's norm grew from {values[0]:.2g} to {values.max():.2g}, before clipping.",
        f"Lower the learning rate, and set {evidence.option('gradient clip')}.",
        span_where(Curve(steps, values), values > 100 * values[0]),
        "gradients" if len(evidence.run.layers) else "scalars",
        {"growth": float(growth), "abrupt": bool((values[1:] / values[:-1]).max() > 1000)},
    )


@check("dormant-units", order=210, order_if={"from_start": 40})
def dormant_units(evidence: Evidence) -> CheckResult:
    """Whether most units of a layer are dormant or saturated."""
    activations = evidence.direct(evidence.layers["activation"] or None, evidence.record)
    found = []
    for name, history in activations.items():
        share = Curve(history.steps, history.inactive)
        now, first = typical(share, 0.7), float(history.inactive[:3].min())
        from_start = min(first, now) >= DEAD
        usual = _saturates_by_itself(name, history)
        spreading = (
            now >= DORMANT and now > first + 0.1 and not usual and (evidence.poor or evidence.fall)
        )
        if history.size >= SMALLEST_LAYER and (from_start or spreading):
            found.append((from_start, now, name, share))
    if not found:
        most = max(typical(Curve(each.steps, each.inactive), 0.7) for each in activations.values())
        return Passed(f"At most {most:.0%} of a layer's units are dormant or saturated.")
    from_start, now, name, share = max(found, key=lambda entry: entry[:2])
    state = "saturated" if activations[name].function in ("tanh", "sigmoid") else "dormant"
    return problem(
        "warning",
        f"{now:.0%} of the units of {name} are "
        f"{state}{' and have been from the start' * from_start}, {evidence.outcome}.",
        "Check the layer's initial biases and the scale of its input. Lower the "
        "learning rate, or use LayerNorm or LeakyReLU.",
        span_where(share, share.values >= DORMANT),
        "inactive",
        {"layer": name, "share": now, "from_start": bool(from_start)},
    )


@check("rank-collapse", order=180)
def rank_collapse(evidence: Evidence) -> CheckResult:
    """Whether a layer's features lost rank as the return fell."""
    ranks = {
        name: curve
        for name, history in evidence.layers["activation"].items()
        if len((curve := Curve(history.steps, history.rank).finite()).steps)
        and history.size >= SMALLEST_LAYER
    }
    evidence.direct(ranks or None, evidence.record)
    last = typical(next(reversed(ranks.values())), 0.9)
    passed = Passed(f"The last layer's rank is {last:.0f}, {evidence.outcome}.")
    if evidence.fall is None:
        return passed
    peak = evidence.fall[0].peak
    for name, rank in reversed(ranks.items()):
        before, now = float(np.interp(peak.first, *rank)), typical(rank, 0.9)
        if now <= 0.4 * before and not _saturates_by_itself(
            name, evidence.layers["activation"][name]
        ):
            return problem(
                "warning" if evidence.fall[1] >= LOST_FOR_GOOD else "info",
                f"The rank of {name} fell from {before:.0f} to {now:.0f} as the return fell "
                f"from {peak.mean:.4g} to {evidence.fall[0].end.mean:.4g}.",
                "Reuse each sample less (fewer epochs or gradient steps), or add LayerNorm.",
                (peak.first, int(rank.steps[-1])),
                "rank",
                {"layer": name, "rank": [before, now]},
            )
    return passed


def _saturates_by_itself(layer: str, history: LayerHistory) -> bool:
    """A healthy critic saturates its Tanh units on the way to large values."""
    return is_critic(layer) and history.function == "tanh"
