"""Snapshots of the network: its weights, gradients, activations and answers."""

import inspect
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from rlxray._internal.trees import Array, Tree, stack
from rlxray.agents.actions import choice_sizes
from rlxray.agents.agent import Agent
from rlxray.agents.decisions import greedy_actions
from rlxray.agents.module_copy import module_copy
from rlxray.agents.output_checks import check_kind
from rlxray.agents.outputs import Outputs, as_array
from rlxray.recording.blow_up_alarm import BlowUpAlarm
from rlxray.recording.eval_copy import ActivationSpy, EvalCopy
from rlxray.recording.states import StateSampler
from rlxray.recording.summaries import activation_summary, sampled, summary
from rlxray.runs.writer import RunWriter

EXPLORING_DISTANCE = 0.1
"""A continuous action explores if it lies this share of the range from the mean action."""


class NetworkRecorder:
    def __init__(
        self, writer: RunWriter, agent: Agent, prepare: Callable[[Tree], Tree] | None, prefix: str
    ) -> None:
        self._writer, self._prefix = writer, prefix
        self._eval_copy = EvalCopy(agent, prepare)
        self.weights: dict[Tensor, str] = {
            weight: name.removeprefix(prefix)
            for name, weight in module_copy(agent.module, {}).named_parameters()
            if weight.requires_grad and weight.numel() and "target" not in name
        }
        self._before: dict[Tensor, Tensor] = {}
        self._hooks: dict[Tensor, Any] = {}
        self._gradients: dict[Tensor, Tensor] = {}
        self._missed: set[Tensor] = set()
        self.gradient_step = 0
        self.broken = False
        """Whether a weight has become NaN or infinite."""
        self.alarm = BlowUpAlarm(list(self.weights))
        self._first_sample = self._sample_of_weights()

    @property
    def untouched(self) -> bool:
        """Whether the weights are still the first ones. Evolution moves them with no optimiser."""
        return bool(self.weights) and self._sample_of_weights() == self._first_sample

    def _sample_of_weights(self) -> list[list[float]]:
        return [weight.detach().flatten()[-8:].tolist() for weight in self.weights]

    def write_states(self, sample: StateSampler, space: Any) -> None:
        """Write the waiting states, with their values and whether their actions were greedy."""
        outputs = self._eval_copy(stack([kept.observation for kept in sample.waiting]))
        actions = np.array([kept.action for kept in sample.waiting]).reshape(
            len(sample.waiting), -1
        )
        # Without the memory or the masks of that moment, the greedy action is unknown.
        exploring = (
            _exploring(outputs, actions, space) if self._eval_copy.agent.memory is None else None
        )
        sample.write(None if outputs.value is None else as_array(outputs.value), exploring)

    def catch_gradients(self) -> None:
        """Copy the next gradients in backward, before anything clips them."""

        def copy(weight: Tensor) -> None:
            if weight.grad is not None:
                self._gradients[weight] = sampled(weight.grad)

        for weight in self.weights.keys() - self._hooks.keys():
            if weight.requires_grad:
                self._hooks[weight] = weight.register_post_accumulate_grad_hook(copy)

    def write_gradients(self, optimiser: torch.optim.Optimizer) -> None:
        """Those of the weights that `optimiser` is about to move."""
        scale = _loss_scale() if self._gradients else 1.0
        for weight in (w for group in optimiser.param_groups for w in group["params"]):
            # A backward pass that ran ahead of the hook has been missed, so wait for one more.
            if weight in self._hooks and not (weight in self._gradients or weight in self._missed):
                self._missed.add(weight)
            elif hook := self._hooks.pop(weight, None):
                hook.remove()
                self._missed.discard(weight)
                gradient = self._gradients.pop(weight, None)
                if gradient is not None:
                    self._add(self.gradient_step, weight, "gradient", gradient / scale)

    def write_used_gradients(self, step: int) -> None:
        """Those of the update just made. If they were clipped, the true ones were larger still."""
        for weight in self.weights:
            if weight.grad is not None:
                self._add(step, weight, "gradient", sampled(weight.grad))

    @property
    def catching(self) -> bool:
        return bool(self._hooks)

    def release(self) -> None:
        for hook in self._hooks.values():
            hook.remove()
        self._hooks, self._gradients, self._missed = {}, {}, set()

    def check_finite(self, step: int) -> None:
        bad = [w for w in self.weights if not w.isfinite().all()]
        if bad and not self.broken:
            self.broken = True
            # Backward reaches the last layer first.
            from_gradient = [w for w in bad if w.grad is not None and not w.grad.isfinite().all()]
            what = (
                f"gradient of {self.weights[from_gradient[-1]]}"
                if from_gradient
                else f"weight {self.weights[bad[0]]}"
            )
            self._writer.add_event(step, "non-finite", what)

    @torch.no_grad()
    def snapshot(self, step: int, played: int, sample: StateSampler, space: Any) -> None:
        """Scalars stand at `played`, so that they do not make the run look longer."""
        finite = True
        self.alarm.refresh()
        for weight, name in self.weights.items():
            now = sampled(weight)
            self._add(step, weight, "bias" if name.endswith("bias") else "weight", now)
            finite &= bool(torch.stack(weight.aminmax()).isfinite().all())
            if weight in self._before:
                self._add(step, weight, "update", now - self._before[weight])
            self._before[weight] = now
        if not finite:
            self.check_finite(step)
        if sample.recent and finite:
            self._recent_states(step, played, sample, space)
        if len(sample.probes) == sample.most_probes and finite:
            outputs = self._eval_copy(stack(sample.probes))
            self._writer.add(
                "probes",
                step,
                kind=outputs.kind,
                sizes=choice_sizes(space) or outputs.actor.shape[1:],
                actor=_flat(outputs.gaussian[0] if outputs.gaussian else outputs.masked_actor),
                log_std=_flat(outputs.gaussian[1]) if outputs.gaussian else None,
                value=None if outputs.value is None else _flat(outputs.value),
            )

    def _recent_states(self, step: int, played: int, sample: StateSampler, space: Any) -> None:
        """Probes stay where the first policy went, so these are measured where the agent is now."""
        states = stack(list(sample.recent))
        outputs = self._eval_copy(states, spy := ActivationSpy())
        check_kind(self._eval_copy.agent, outputs)
        for layer, (function, values) in spy.found.items():
            name = f"{layer.removeprefix(self._prefix)} ({function})"
            self._writer.add(
                "layers",
                step,
                layer=name,
                kind="activation",
                **activation_summary(values, function),
            )
        if spy.input is not None:
            self._writer.add("layers", step, layer="input", kind="input", **summary(spy.input))
        scalars: dict[str, Any] = {}
        if outputs.value is not None:
            scalars |= {"value_mean": outputs.value.mean(), "value_peak": outputs.value.abs().max()}
        if outputs.kind == "logits":
            sizes = choice_sizes(space)
            parts = outputs.masked_actor.split(list(sizes), 1)
            scalars["entropy"] = sum(
                torch.special.entr(part.softmax(1)).sum(1).mean() for part in parts
            )
            scalars["relative_entropy"] = scalars["entropy"] / max(np.log(sizes).sum(), 1e-9)
        elif outputs.gaussian:
            scalars["entropy"] = (outputs.gaussian[1] + np.log(2 * np.pi * np.e) / 2).sum(1).mean()
            scalars["std"] = outputs.gaussian[1].mean().exp()
        for tag, value in scalars.items():
            self._writer.add("scalars", played, tag=f"policy/{tag}", value=float(value))

    def _add(self, step: int, weight: Tensor, kind: str, values: Tensor) -> None:
        row = summary(values) | {"size": weight.numel()}
        self._writer.add("layers", step, layer=self.weights[weight], kind=kind, **row)


def _loss_scale() -> float:
    """What a GradScaler multiplied the loss by, if one is making this update. It calls us."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == "step" and frame.f_code.co_filename.endswith("grad_scaler.py"):
            return frame.f_locals["self"].get_scale()
        frame = frame.f_back
    return 1.0


def _flat(tensor: Tensor) -> Array:
    return as_array(tensor).astype(np.float32).ravel()


def _exploring(outputs: Outputs, actions: Array, space: Any) -> Array:
    actor = as_array(outputs.masked_actor)
    if isinstance(space, gym.spaces.Box):
        low, high = space.low.ravel(), space.high.ravel()
        span = np.where(np.isfinite(high - low), high - low, 2)
        distance = (actions.clip(low, high) - actor.clip(low, high)) / span
        return np.sqrt((distance**2).mean(1)) > EXPLORING_DISTANCE
    return (greedy_actions(actor, choice_sizes(space)) + np.ravel(space.start) != actions).any(1)
