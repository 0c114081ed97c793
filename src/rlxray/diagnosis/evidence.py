"""What several checks need to know of a run, worked out once."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import gymnasium as gym
import numpy as np
import pyarrow.compute as pc

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array, flattened
from rlxray.diagnosis.trends import Trend
from rlxray.metrics.network import LayerHistory, layer_histories
from rlxray.runs.run import Curve, Run, rows_of

T = TypeVar("T")
FEWEST_UPDATES = 10
SOLVED = 0.9
LOST_FOR_GOOD = 0.7
"""The share of its gain that a run must lose for a warning. Healthy DQN often loses half."""
OLD = {
    "steps": 4_000_000,
    "frames": 16_000_000,
    "updates": 100_000,
    "iterations": 1000,
    "episodes": 5000,
    "episodes or iterations": 5000,
}
OLD_ON_VECTORS, OLD_IN_EACH_ENV = 1_000_000, 12_000
MANY_EPISODES, MANY_IN_EACH_ENV = 500, 4000
NO_RETURNS = "It needs the returns of several episodes: six logged points or more."
_ALGORITHM_KEY = re.compile(
    r"(?i)(.*/)?(algo(rithm)?([/_](class_)?name)?|trainer_type|agent(/class)?|exp_name)"
)
_OFF_POLICY = re.compile(r"(?i)dqn|c51|rainbow|ddpg|td3|tqc|crossq|(?<![a-z])(ma)?sac(?![a-z])")
_ON_POLICY = re.compile(r"(?i)ppo(?![a-z])|a2c|a3c|trpo|vpg|reinforce(?![a-z])")
_CRITIC = re.compile(r"(?i)value|critic|vf|qf\d")


class NoData(InputError):
    """Raise this in a `check` if the run lacks what it needs, and the check counts as skipped.

    The message should say how to get the data.

    Examples:
        >>> @rlxray.check("hot-motor")
        ... def hot_motor(evidence):
        ...     if evidence.scalar("motor/heat") is None:
        ...         raise rlxray.NoData("Log motor/heat.")
        >>> rows = [(100, 10), (200, 30), (300, 50)]
        >>> np.savetxt("log.csv", rows, delimiter=",", header="step,return", comments="")
        >>> outcome = rlxray.diagnose(rlxray.open_run("log.csv"), checks=[hot_motor]).checks[-1]
        >>> outcome.status, outcome.text
        ('skipped', 'Log motor/heat.')
    """


def needs[T](value: T | None, how: str) -> T:
    if value is None:
        raise NoData(how)
    return value


def is_critic(layer: str) -> bool:
    return bool(_CRITIC.search(layer))


@dataclass(frozen=True)
class Evidence:
    """What a `check` is given: the run, and facts about it that several checks share."""

    run: Run
    """The run, without the stretches that a later start trained again."""
    true_measure: tuple[str, Curve] | None = None
    """The name and curve of `diagnose`'s true measure, signed so that higher is better."""

    @cached_property
    def returns(self) -> Trend | None:
        episodic = self.run.returns_are_episodes
        curve = self.run.returns if self.run.returns else self.run.meaning("evaluation")
        # Where the environment clips, the learner's reward is all there is.
        return Trend.of(curve, not episodic) or Trend.of(self.run.episode_curve("reward"))

    @cached_property
    def evaluations(self) -> Trend | None:
        return Trend.of(self.run.meaning("evaluation"), averaged=True)

    @cached_property
    def poor(self) -> bool:
        """It has gained nothing, beyond noise, over the first episodes."""
        trend = self.returns
        return not (self.gained(1.0) or (trend and trend.mostly_above(trend.end, trend.start)))

    @cached_property
    def crept_up(self) -> bool:
        """The mean return has surely risen, if only by a part of the episodes' own spread."""
        return self.gained(0.3)

    @cached_property
    def solved(self) -> bool:
        """Where returns are 0 or 1, the whole gain can be less than their first spread."""
        flags, trend = Trend.of(self.run.episode_curve("success")), self.returns
        if flags and flags.end.mean >= SOLVED:
            return True
        if trend is None or trend.averaged:
            return False
        first, last = (part.values == trend.curve.values.max() for part in (trend.start, trend.end))
        return bool(len(last) >= 20 and last.mean() >= SOLVED > first.mean() + 0.1)

    @cached_property
    def weak(self) -> bool:
        """It has gained little. Enough for a check whose own evidence is strong."""
        return self.poor or not self.gained(3.0)

    @cached_property
    def fall(self) -> tuple[Trend, float] | None:
        """The curve that has lost most of its gain, and the share lost, if that is over half."""
        falls = []
        for trend in filter(None, (self.returns, self.evaluations)):
            peak, end = trend.peak, trend.end
            if (
                trend.above(peak, trend.start, 1.5)
                and trend.above(peak, end)
                and peak.last < end.first
            ):
                # The best recent stretch counts, so that a recovery under way is not missed.
                recent = max([end.mean, *(b.mean for b in trend.bins[-2:])])
                falls.append((trend, (peak.mean - recent) / (peak.mean - trend.start.mean)))
        return max(
            (fall for fall in falls if fall[1] > 0.5), key=lambda fall: fall[1], default=None
        )

    @cached_property
    def old(self) -> bool:
        """A healthy run would surely have moved by now."""
        vectors = bool(self.run.env.features) or (
            len(self.run.states) > 0 and self.run.states["picture"].null_count > 0
        )
        run, own = self.run, self.run.trainer.old
        if run.env.count and self.age < OLD_IN_EACH_ENV * run.env.count:
            return False
        if own is None or run.step_unit != run.trainer.unit:
            return self.age >= (OLD_ON_VECTORS if vectors else OLD.get(run.step_unit, OLD["steps"]))
        # A library's usual age counts on its usual thousands of environments.
        return self.age >= own and self.age * (run.steps_per_unit or np.inf) >= OLD_ON_VECTORS

    @property
    def experienced(self) -> bool:
        """It is old, or has played enough episodes for a success rate to have moved."""
        long_enough = self.age >= MANY_IN_EACH_ENV * (self.run.env.count or 1)
        return self.old or (long_enough and len(self.run.episodes) >= MANY_EPISODES)

    @cached_property
    def age(self) -> int:
        """By the return's own count, since an unknown trainer's losses may have another."""
        mixed = self.returns and self.run.step_unit == "episodes or iterations"
        return self.returns.end.last if self.returns and mixed else self.run.last_step

    @cached_property
    def multiplied(self) -> bool:
        """The return has at least doubled, or shed half of its cost, beyond noise."""
        trend = self.returns
        if trend is None or not trend.above(trend.end, trend.start):
            return False
        start, end = trend.start.mean, trend.end.mean
        return end - start >= (start if start > 0 else -start / 2)

    @cached_property
    def on_policy(self) -> bool | None:
        """None if neither the settings nor the tags tell."""
        run = self.run
        named = [
            str(value) for key, value in flattened(run.settings) if _ALGORITHM_KEY.fullmatch(key)
        ]
        for pattern, answer in ((_OFF_POLICY, False), (_ON_POLICY, True)):
            if any(map(pattern.search, named)):
                return answer
        if run.trainer.on_policy is not None:
            return run.trainer.on_policy
        if run.meanings.keys() & {"kl", "clip_fraction", "explained_variance"}:
            return True
        return False if run.meanings.keys() & {"epsilon", "entropy_weight"} else None

    @cached_property
    def success(self) -> Trend | None:
        flags = Trend.of(self.run.episode_curve("success"))
        return flags or Trend.of(self.run.meaning("success"), averaged=True)

    @cached_property
    def lengths(self) -> Trend | None:
        each = Trend.of(self.run.episode_curve("length"))
        return each or Trend.of(self.run.meaning("length"), averaged=True)

    @cached_property
    def features(self) -> Array | None:
        """(states, features): the sampled observations, if they are vectors."""
        states = self.run.states
        sizes = set(pc.list_value_length(states["features"]).unique().to_pylist())
        vectors = len(sizes) == 1 and states["picture"].null_count == len(states)
        return rows_of(states["features"]) if vectors else None

    @property
    def audit(self) -> str:
        """Advice for a symptom whose cause may lie in the environment."""
        if self.run.trainer.batched_simulator:  # An audit takes a single environment.
            return "See what each reward term pays, and why episodes end, with `rlxray report`."
        env_id = self.run.env.environment
        spec = gym.registry.get(env_id or "")
        stock = spec and str(spec.entry_point).startswith(("gymnasium.", "ale_py.", "rlxray."))
        # The command knows no id that the user's own program registers.
        target = env_id if stock else "FILE.py:FUNCTION"
        return f"Look for a fault in the environment with `rlxray audit {target}`."

    @property
    def record(self) -> str:
        """Advice for a check that needs more than a log holds."""
        return f"Record the training and its network with {self.run.trainer.recorded_by}."

    def option(self, what: str) -> str:
        """Name a setting in advice, with what the run's library calls it.

        Args:
            what: The setting in plain words, such as "entropy bonus".

        Returns:
            The words, followed by the library's own name in brackets if that is known.
        """
        name = self.run.trainer.option_names.get(what)
        return f"the {what} ({name})" if name else f"the {what}"

    @cached_property
    def layers(self) -> dict[str, dict[str, LayerHistory]]:
        return layer_histories(self.run)

    @cached_property
    def gamma(self) -> float | None:
        return self.run.number("gamma", "discount", "discount_factor", "discounting")

    @property
    def course(self) -> str:
        """A sentence on how the return went, for a check that passed."""
        trend = needs(self.returns, NO_RETURNS)
        level = trend.level_since
        return (
            f"The return went from {trend.start.mean:.4g} to {trend.end.mean:.4g}, and was "
            f"{trend.peak.mean:.4g} at its best."
        ) + ("" if level is None else f" It levelled off {self.run.when(level)}.")

    @property
    def outcome(self) -> str:
        """The end of a sentence that says how the return went."""
        if self.returns is None:
            return "and too few episodes have ended to show a gain"
        return (
            f"while the return went from {self.returns.start.mean:.4g} "
            f"to {self.returns.end.mean:.4g}"
        )

    def scalar(self, tag: str) -> Curve | None:
        """Look up a logged scalar.

        Args:
            tag: One of `run.tags`.

        Returns:
            Its `Curve`, or None if the run did not log it.
        """
        return self.run.curve(tag) if tag in self.run.tags else None

    def direct(self, value: T | None, how: str) -> T:
        """Evidence from the learner itself, which counts from ten updates on."""
        found = needs(value, how)
        if self.updates < FEWEST_UPDATES:
            raise NoData(
                f"It needs the learner's numbers from {FEWEST_UPDATES} updates (for PPO, rollouts)."
            )
        return found

    @cached_property
    def updates(self) -> float:
        """Logs are thinned, so this divides their extent by their finest spacing."""
        counts = [0.0]
        logged = [
            self.run.meaning(name)
            for name in ("kl", "entropy", "std", "value_loss", "loss", "value")
        ]
        for steps in [
            *(curve.steps for curve in logged if curve),
            self.run.layers["step"].to_numpy(),
        ]:
            gaps = np.diff(np.unique(steps))
            # The snapshot at the very end lies one step after the last update.
            gaps = gaps[:-1] if len(gaps) and gaps[-1] == 1 else gaps
            counts.append(1 + gaps.sum() / gaps.min() if len(gaps) else 0)
        if self.run.meaning("kl") is None and (counter := self.scalar("train/n_updates")):
            counts.append(counter.values[-1])
        return max(counts)

    def gained(self, spreads: float) -> bool:
        trend = self.returns
        return self.solved or (trend is not None and trend.above(trend.end, trend.start, spreads))
