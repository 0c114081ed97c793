"""The labels of play: the agent's own, completed by its environment."""

from dataclasses import replace

import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.trees import named_leaves
from rlxray.agents.labels import Labels
from rlxray.rollouts.runner import Runner


def labels_in(runner: Runner) -> Labels:
    labels, described = runner.agent.labels, runner.env_description
    if labels.actions and len(labels.actions) != len(described.action_names):
        raise InputError(
            f"There are {len(labels.actions)} action names for {len(described.action_names)} "
            "actions. Give one name for each."
        )
    parts = named_leaves(runner.episodes[0].observation)
    for part, names in labels.features.items():
        # Names may be those of one frame of a stack.
        single = np.prod(runner.episodes[0].env.unwrapped.observation_space.shape or 0)
        if names and (part not in parts or len(names) not in (np.size(parts[part]), single)):
            sizes = {name or "observation": np.size(leaf) for name, leaf in parts.items()}
            raise InputError(
                f"There are {len(names)} feature names for "
                f"{part or 'the observation'}, whose sizes "
                f"are {sizes}. Give one name for each number."
            )
    scaled = runner.episodes[0].env.has_wrapper_attr("return_rms")
    return replace(
        labels,
        notes=labels.notes
        + scaled * ("The environment has NormalizeReward, so these are not its true scores.",),
        environment=described.name,
        play=str(runner.selector),
        protocol=str(described.atari) if described.atari else None,
        actions=labels.actions or described.action_names,
        features=labels.features or {"": described.feature_names},
        steps_per_second=described.steps_per_second,
    )
