"""`Run`: a training history, whoever wrote it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isfinite, prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rlxray._internal.errors import InputError, did_you_mean, require_choice
from rlxray._internal.notebook import Displayable
from rlxray._internal.privacy import without_secrets
from rlxray._internal.trees import Array, flattened
from rlxray.envs.reward_terms import RewardTerms
from rlxray.runs.episode_parts import ending_shares, named_tags, recorded_terms
from rlxray.runs.meanings import USUAL_NAMES, TagMatch, find_tags, names_evaluation
from rlxray.runs.records import EnvInfo
from rlxray.runs.schema import EPISODE_NUMBERS, SCHEMAS
from rlxray.runs.trainers.libraries import ISAAC_TERMS, trainer_of
from rlxray.runs.trainers.return_candidates import ranked_candidates, running_sums
from rlxray.runs.trainers.trainer import UNKNOWN, Trainer

TABLES = ("episodes", "scalars", "states", "probes", "layers", "events")


class Checkpoint(NamedTuple):
    """An agent file that was saved in training, which `load_agent` opens by its `path`."""

    start: int
    step: int
    path: Path


class Curve(NamedTuple):
    """Values in the order of their steps. It unpacks as `steps, values`.

    Examples:
        >>> rows = [(100, 10), (200, 30), (300, 50)]
        >>> np.savetxt("log.csv", rows, delimiter=",", header="step,return", comments="")
        >>> steps, values = rlxray.open_run("log.csv").returns
        >>> steps.tolist(), values.tolist()
        ([100, 200, 300], [10.0, 30.0, 50.0])
    """

    steps: Array
    """(points,): the training step of each value, in rising order."""
    values: Array
    """(points,): the values, as floats."""

    def finite(self) -> "Curve":
        """Leave out the points that are NaN or infinite.

        Returns:
            A `Curve` of the other points.
        """
        keep = np.isfinite(self.values)
        return Curve(self.steps[keep], self.values[keep])

    def matches(self, other: "Curve") -> bool:
        """Compare the finite points of two curves.

        Args:
            other: The other curve.

        Returns:
            Whether they have the same steps and, but for float32 rounding, the same values.
        """
        ours, theirs = self.finite(), other.finite()
        rounding = 1e-5 * np.abs(theirs.values).max(initial=0)
        return np.array_equal(ours.steps, theirs.steps) and np.allclose(
            ours.values, theirs.values, 0, rounding
        )


def _empty(name: str) -> Any:
    return field(default_factory=SCHEMAS[name].empty_table, repr=False)


@dataclass(frozen=True, eq=False)
class Run(Displayable):
    """What `open_run` returns: the history of one training, whichever tool logged it.

    The tables are Arrow tables, and are empty where nothing was logged. Each has the columns `step`
    and `start`, which numbers the times that the training was started or resumed.
    docs/run-folder.md describes every column.

    Examples:
        >>> with rlxray.Recorder("run", settings={"gamma": 0.9}) as recorder:
        ...     recorder.log(loss=0.5, step=100)
        >>> run = rlxray.open_run("run")
        >>> run.name, run.settings["gamma"], run.tags, run.last_step
        ('run', 0.9, ['loss'], 100)
    """

    name: str
    """The run's name in reports, taken from its path."""
    episodes: pa.Table = _empty("episodes")
    """A row for each episode, with its `return`, its `length` and how it ended."""
    scalars: pa.Table = _empty("scalars")
    """A row for each logged number, with its `tag` and `value`."""
    states: pa.Table = _empty("states")
    """A row for each sampled state, with its `features`, `action` and `value`."""
    probes: pa.Table = _empty("probes")
    """A row for each snapshot of the network, with its outputs on a fixed set of states."""
    layers: pa.Table = _empty("layers")
    """Statistics of each layer's weights, updates, gradients and activations at each snapshot."""
    events: pa.Table = _empty("events")
    """A row for each crash, first non-finite number or note, with its `kind` and `text`."""
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The training's hyperparameters, without any secrets."""
    env: EnvInfo = field(default_factory=EnvInfo, repr=False)
    """What is known of the environment, such as its id in `.environment`."""
    starts: Mapping[int, int] = field(default_factory=dict, repr=False)
    """The first step of each start of training."""
    checkpoints: tuple[Checkpoint, ...] = field(default=(), repr=False)
    """The saved agents, each with its `.start`, `.step` and `.path`."""
    notes: tuple[str, ...] = ()
    """What was skipped or assumed in reading."""
    step_unit: str = "steps"
    """What `step` counts, such as "steps", "frames", "updates" or "episodes"."""
    restarts: tuple[int, ...] = field(default=(), repr=False)
    """The steps at which an imported training was resumed. A recorded one has `starts`."""
    identity: object = field(default_factory=object, repr=False)
    """The same each time that this training is opened, so that a diagnosis finds its run."""
    given_meanings: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The tags that the user named for some meanings, with "-" before one whose sign is flipped."""

    def __post_init__(self) -> None:
        # Imported logs, and runs that an earlier rlxray recorded, may hold secrets.
        for name in ("name", "settings", "notes"):
            object.__setattr__(self, name, without_secrets(getattr(self, name)))

    @cached_property
    def current(self) -> "Run":
        """The run without the stretches that a later start trained again.

        Charts and checks use this.
        """
        numbers = [n for n in self.starts if any(n in self._starts_in(name) for name in TABLES)]
        ends = {n: min((self.starts[m] for m in numbers if m > n), default=np.inf) for n in numbers}
        if len(ends) < 2:
            return self

        def kept(table: pa.Table) -> pa.Table:
            start, step = table["start"].to_numpy(), table["step"].to_numpy()
            replaced = np.zeros(len(table), bool)
            for number, end in ends.items():
                replaced |= (start == number) & ((step > end) | (end <= self.starts[number]))
            return table.filter(~replaced)

        return replace(
            self,
            **{name: kept(getattr(self, name)) for name in TABLES},
            checkpoints=tuple(
                c
                for c in self.checkpoints
                if self.starts.get(c.start, 0) < ends.get(c.start, np.inf) >= c.step
            ),
        )

    @cached_property
    def last_step(self) -> int:
        """The last step at which an episode or a scalar was logged, or 0 if none was."""
        return max(
            (int(t["step"].to_numpy().max()) for t in (self.episodes, self.scalars) if len(t)),
            default=0,
        )

    @property
    def remarks(self) -> list[str]:
        """The `notes`, how an imported log was read, each event, and the first few resumptions."""
        wording = {
            "crash": "Training ended with {text} {when}.",
            "non-finite": "The {text} was first NaN or infinite {when}.",
        }
        events = [
            wording.get(e["kind"], "{text}").format(**e, when=self.when(e["step"]))
            for e in self.current.events.to_pylist()
        ]
        again = [f"Training was resumed at step {step:,}." for step in self.starts.values()]
        reading = [self.reading] * (not self.starts)
        said = [*self.notes, *reading, *again[1:6], *events, *self.current._recorded_terms[1].notes]
        return without_secrets(list(dict.fromkeys(said)))

    @property
    def tags(self) -> list[str]:
        """The names of the logged scalars, which `curve` takes."""
        return list(self._curves)

    def curve(self, name: str) -> Curve:
        """Get a logged scalar, or a column of `episodes`, over training.

        Args:
            name: One of `tags`, or else an episode column such as "length". If the log has no
                single episodes, "return", "length" and "success" give the trainer's mean.

        Returns:
            A `Curve` of `steps` and `values`, each of shape (points,). Empty cells are left out.

        Examples:
            >>> with rlxray.Recorder("run") as recorder:
            ...     recorder.log(loss=0.5, step=100)
            ...     recorder.log(loss=0.25, step=200)
            >>> rlxray.open_run("run").curve("loss").values.tolist()
            [0.5, 0.25]
        """
        if name in self._curves:
            return self._curves[name]
        if name not in EPISODE_NUMBERS:
            known = [*self.tags, *EPISODE_NUMBERS]
            hint = did_you_mean(name, known) or f" It has: {', '.join(known[:40])}."
            raise InputError(f"{self.name} has no scalar or episode column {name!r}.{hint}")
        each = self.episode_curve(name)
        return (not len(each.steps) and name in USUAL_NAMES and self.meaning(name)) or each

    def episode_curve(self, column: str) -> Curve:
        """Get a column of `episodes` over training, even if a scalar has the same name.

        Args:
            column: The column's name, such as "return" or "length".

        Returns:
            A `Curve` with one point for each episode that has a value there.
        """
        rows = (
            self.episodes.select(["step"]).append_column("value", self.episodes[column]).drop_null()
        )
        return _ordered(rows["step"].to_numpy(), rows["value"].to_numpy().astype(float))

    def meaning(self, meaning: str) -> Curve | None:
        """Get a standard quantity, under whichever tag and sign the trainer logged it.

        Args:
            meaning: The quantity, such as "entropy", "kl", "value_loss", "explained_variance",
                "learning_rate" or "evaluation".

        Returns:
            Its `Curve`, or None if no tag has that meaning.

        Examples:
            >>> with rlxray.Recorder("run") as recorder:
            ...     recorder.log({"train/entropy_loss": -0.5}, step=100)
            >>> rlxray.open_run("run").meaning("entropy").values.tolist()
            [0.5]
        """
        require_choice("meaning", meaning, USUAL_NAMES)
        found = self._matches.get(meaning)
        if found is None:
            return None
        steps, values = self._curves[found.tag]
        return Curve(steps, found.sign * values)

    @cached_property
    def returns(self) -> Curve | None:
        """A `Curve` of each episode's true score, or else of the trainer's mean return, or None."""
        return self.episode_curve("return") if self.returns_are_episodes else self.meaning("return")

    @cached_property
    def returns_are_episodes(self) -> bool:
        """Whether `returns` has a point for each episode, and not the trainer's means."""
        known = self.episodes["return"].null_count < len(self.episodes)
        return known and "return" not in self.given_meanings

    @cached_property
    def reward_terms(self) -> dict[str, Curve]:
        """A `Curve` for each term of the reward: its sum over each episode, or as it was logged."""
        steps, found = self._recorded_terms
        points = {name: (steps, sums) for name, sums in found.values.items()}
        points = points or named_tags(self.trainer.reward_terms or ISAAC_TERMS, self._curves)
        return {name: Curve(*each) for name, each in points.items()}

    @cached_property
    def endings(self) -> dict[str, Curve]:
        """A `Curve` for each reason why episodes ended: 1 or 0 for each episode, or its share."""
        return {name: Curve(*c) for name, c in ending_shares(self.episodes, self._curves).items()}

    @property
    def meanings(self) -> dict[str, str]:
        """The tag behind each meaning that was found, such as {"return": "Train/mean_reward"}."""
        return {meaning: match.tag for meaning, match in self._matches.items()}

    @cached_property
    def trainer(self) -> Trainer:
        """The RL library that wrote the log, known by its tags. Its `.name` says which."""
        return trainer_of(self.tags)

    @cached_property
    def steps_per_unit(self) -> float | None:
        """The number of environment steps in one `step_unit`, or None if that is unknown."""
        if self.step_unit == "steps":
            return 1.0
        if (counted := self.meaning("step_count")) and len(counted.steps) > 1:
            ratio = np.ptp(counted.values) / (np.ptp(counted.steps) or np.nan)
            return float(ratio) if ratio > 0 else None
        factors = [self.number(name) for name in self.trainer.steps_per_unit]
        known = [factor for factor in factors if factor and factor > 0]
        return (
            prod(known)
            if known and known == factors and self.step_unit == self.trainer.unit
            else None
        )

    @property
    def reading(self) -> str:
        """Sentences on which library wrote the log, and which tag was taken for the return."""
        said = [f"This is a log of {self.trainer.name}."] * (self.trainer is not UNKNOWN)
        tag, test = (self.meanings.get(name) for name in ("return", "evaluation"))
        if self.returns_are_episodes:
            said.append("The return is that of each logged episode.")
        elif tag or test:
            said.append(
                f"The return is {'minus ' * (self._matches['return'].sign < 0)}{tag!r}."
                if tag
                else f"The evaluations, {test!r}, stand in for the return."
            )
            said += ["If that is wrong, pass --meaning return=TAG."] * (
                self.trainer is UNKNOWN and not self.given_meanings
            )
        elif not self.tags:
            said.append("Nothing has been logged in it yet.")
        else:
            own = [each for each in self.tags if not names_evaluation(each)]
            likely = [each.tag for each in ranked_candidates(own)]
            listed = ", ".join(map(repr, (likely or self.tags)[:12]))
            said.append("No tag is clearly the return. Name it with --meaning return=TAG.")
            said.append(f"The {'candidates are' if likely else 'tags include'}: {listed}.")
        if self.step_unit != "steps":
            each = f", each of {self.steps_per_unit:,.0f} steps" if self.steps_per_unit else ""
            said.append(f"The x axis counts {self.step_unit}{each}.")
        return without_secrets(" ".join(said))

    def when(self, step: int) -> str:
        """Put a place on the run's x axis into words.

        Args:
            step: The place, in `step_unit`.

        Returns:
            Such as "at step 5,000" or "after 50 iterations".
        """
        unit = self.step_unit
        return f"at step {step:,}" if unit == "steps" else f"after {step:,} {unit}"

    def number(self, *names: str) -> float | None:
        """Look up a numeric setting, however deeply the configuration nests it.

        Args:
            *names: Its possible names, such as "gamma" and "discount".

        Returns:
            The first that is a number, with shallow ones before deep ones, or None.
        """
        settings = sorted(flattened(self.settings), key=lambda pair: pair[0].count("/"))
        for key, value in settings:
            # Text counts too: YAML reads 3e-4 as text, and some loggers store nothing else.
            if key.rpartition("/")[2].lower() in names and type(value) in (int, float, str):
                with suppress(ValueError, OverflowError):
                    if isfinite(number := float(value)):
                        return number
        return None

    @cached_property
    def _recorded_terms(self) -> tuple[Array, RewardTerms]:
        return recorded_terms(self.episodes, self.env.reward_terms)

    @cached_property
    def _matches(self) -> dict[str, TagMatch]:
        given = {
            meaning: TagMatch(tag, 1) if tag in self._curves else TagMatch(tag[1:], -1)
            for meaning, tag in self.given_meanings.items()
        }
        sums = running_sums({tag: curve.values for tag, curve in self._curves.items()})
        return {
            **find_tags([tag for tag in self.tags if tag not in sums]),
            **{m: t for m, t in given.items() if t.tag in self._curves},
        }

    @cached_property
    def _curves(self) -> dict[str, Curve]:
        if not len(self.scalars):
            return {}
        tags = self.scalars["tag"].combine_chunks().dictionary_encode()
        codes = tags.indices.to_numpy()
        # NumPy sorts 16-bit keys in linear time.
        order = np.argsort(
            codes.astype(np.uint16) if len(tags.dictionary) < 1 << 16 else codes, kind="stable"
        )
        steps, values = (self.scalars[column].to_numpy()[order] for column in ("step", "value"))
        ends = np.bincount(codes).cumsum()[:-1]
        curves = map(_ordered, np.split(steps, ends), np.split(values, ends))
        return dict(zip(tags.dictionary.to_pylist(), curves, strict=True))

    def _starts_in(self, table: str) -> list[int]:
        return getattr(self, table)["start"].unique().to_pylist()


def _ordered(steps: Array, values: Array) -> Curve:
    order = np.argsort(steps, kind="stable")
    return Curve(steps[order], values[order])


def rows_of(column: pa.ChunkedArray) -> Array:
    """A column of equally long lists, as a matrix."""
    return column.combine_chunks().flatten().to_numpy(zero_copy_only=False).reshape(len(column), -1)
