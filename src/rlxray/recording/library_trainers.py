"""What recording needs of a trainer of rsl_rl or skrl: its environment, networks and losses."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from rlxray._internal.trees import Tree
from rlxray.agents.agent import Agent
from rlxray.agents.module_copy import weights_of
from rlxray.agents.wrap import wrap

Log = Callable[[Mapping[str, Any]], None]
_STATE_DICT = "_state_dict"


@dataclass(frozen=True)
class LibraryTrainer:
    owner: Any
    """The object whose `env` is stepped."""
    settings: Any
    modules: Mapping[str, nn.Module]
    """Under their keys in the library's own checkpoints."""
    outputs: tuple[str, ...]
    forward: Callable[[Any, Tree], tuple[Tensor, ...]]
    """From copies of `modules`, and the groups of the observation."""
    groups: tuple[str, ...]
    """Those that the actor sees."""
    listen: Callable[[Log, ExitStack], None]
    """Passes what it logs on, until the stack is closed."""

    def agent(self) -> Agent:
        network = nn.ModuleDict({k.removesuffix(_STATE_DICT): m for k, m in self.modules.items()})
        recurrent = any(isinstance(part, nn.RNNBase) for part in network.modules())

        def forward(copies: nn.Module, observations: Tree, *_: Any) -> tuple[Tensor, ...]:
            for part in copies.modules():
                for name in vars(part).keys() & {"hidden_state", "hidden_states"}:
                    vars(part)[name] = None
            groups = observations if isinstance(observations, dict) else {"policy": observations}
            return self.forward(copies, groups)

        # A memory, though unused, keeps the recorder from judging actions without it.
        return wrap(
            network, self.outputs, forward=forward, memory=torch.zeros(1) if recurrent else None
        )

    def weights(self) -> dict[str, Tensor]:
        return {
            f"{key}/{name}": weight
            for key, module in self.modules.items()
            for name, weight in weights_of(module).items()
        }


def library_trainer(given: Any) -> LibraryTrainer | None:
    if hasattr(given, "alg") and hasattr(given, "env"):
        return _rsl_rl(given)
    trainer = getattr(given, "trainer", given)
    if hasattr(getattr(trainer, "agents", None), "checkpoint_modules"):
        return _skrl(trainer, vars(given).get("_cfg") or {"agent": trainer.agents.cfg})
    return None


def _rsl_rl(runner: Any) -> LibraryTrainer:
    alg, groups = runner.alg, runner.cfg.get("obs_groups") or {}
    seen = next((groups[k] for k in ("student", "actor", "policy") if k in groups), ["policy"])

    def listen(log: Log, undo: ExitStack) -> None:
        update = alg.update

        def logged(*arguments: Any, **options: Any) -> Any:
            result = update(*arguments, **options)
            losses, *more = result if isinstance(result, tuple) else (result,)
            if isinstance(losses, Mapping):
                log({f"Loss/{k}": v for k, v in losses.items()} | (more[0] if more else {}))
            return result

        _replace(alg, "update", logged, undo)

    if hasattr(alg, "get_policy"):  # From version 4 on, the actor and the critic are two models.
        role, critic = (
            "student" if hasattr(alg, "student") else "actor",
            getattr(alg, "critic", None),
        )
        modules = {role + _STATE_DICT: alg.get_policy()} | (
            {"critic" + _STATE_DICT: critic} if critic else {}
        )

        def forward(nets: Any, groups: Tree) -> tuple[Tensor, ...]:
            nets[role](groups, stochastic_output=True)
            value = [nets["critic"](groups)] if critic else []
            return nets[role].output_mean, nets[role].output_std.log(), *value

        outputs = ("mean", "log_std", "value")[: 1 + len(modules)]
        return LibraryTrainer(runner, runner.cfg, modules, outputs, forward, tuple(seen), listen)

    policy = getattr(alg, "policy", None) or alg.actor_critic
    modules = {"model" + _STATE_DICT: policy} | {
        f"{name}_norm{_STATE_DICT}": getattr(runner, f"{name}_normalizer")
        for name in ("obs", "critic_obs", "privileged_obs")
        if hasattr(runner, f"{name}_normalizer")
    }

    def old_forward(nets: Any, groups: Tree) -> tuple[Tensor, ...]:
        ours = theirs = groups
        if "obs_norm" in nets:  # Up to version 2, they take tensors, which the runner normalises.
            theirs = ours = nets["obs_norm"](groups["policy"])
            if "critic" in groups:
                theirs = list(nets.values())[-1](groups["critic"])
        nets["model"].act(ours)
        value = [nets["model"].evaluate(theirs)] if hasattr(policy, "critic") else []
        return nets["model"].action_mean, nets["model"].action_std.log(), *value

    outputs = ("mean", "log_std", "value")[: 2 + hasattr(policy, "critic")]
    return LibraryTrainer(runner, runner.cfg, modules, outputs, old_forward, tuple(seen), listen)


def _skrl(trainer: Any, settings: Any) -> LibraryTrainer:
    agent = trainer.agents
    modules = {
        name: module
        for name, module in agent.checkpoint_modules.items()
        if name in ("policy", "q_network", "value") or name.endswith("preprocessor")
        if isinstance(module, nn.Module)
    }
    role = "policy" if "policy" in modules else "q_network"
    mixins = " ".join(kind.__name__ for kind in type(modules[role]).__mro__)
    outputs: tuple[str, ...] = ("q",) if role == "q_network" else ("mean",)
    if "Gaussian" in mixins or "Categorical" in mixins:
        outputs = ("mean", "log_std") if "Gaussian" in mixins else ("logits",)

    def forward(nets: Any, groups: Tree) -> tuple[Tensor, ...]:
        def prepared(name: str, values: Any, **options: Any) -> Any:
            key = f"{name}_preprocessor"
            return nets[key](values, **options) if key in nets else values

        seen = groups["policy"].flatten(1)
        inputs = (
            {"states": prepared("state", seen)}
            if first_version
            else {
                "observations": prepared("observation", seen),
                "states": prepared("state", groups.get("critic")),
            }
        )
        actions, *_, more = nets[role].act(inputs, role=role)
        found = [more.get("mean_actions", more.get("net_output", actions))]
        if "log_std" in outputs:
            found.append(nets[role].distribution(role=role).stddev.log())
        if "value" in nets:
            found.append(
                prepared("value", nets["value"].act(inputs, role="value")[0], inverse=True)
            )
        return tuple(found)

    def listen(log: Log, undo: ExitStack) -> None:
        track = agent.track_data

        def tracked(tag: str, value: Any) -> None:
            track(tag, value)
            # The environment's own are recorded already.
            if " / " in tag and not tag.startswith(("Stats", "Info")):
                log({tag: value})

        _replace(agent, "track_data", tracked, undo)

    first_version = not hasattr(agent, "_observation_preprocessor")
    named = (*outputs, *["value"] * ("value" in modules))
    return LibraryTrainer(trainer, settings, modules, named, forward, ("policy",), listen)


def _replace(owner: Any, name: str, function: Any, undo: ExitStack) -> None:
    setattr(owner, name, function)
    undo.callback(vars(owner).pop, name, None)
