"""The fixed table of classes that a file may name. Nothing outside it is ever imported."""

from importlib import import_module
from typing import Any

from rlxray._internal.errors import InputError, require_extra
from rlxray.loaders.pickles import PickledCall, PickledName

_ACTIVATIONS = (
    "CELU ELU GELU Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid Mish PReLU ReLU ReLU6 SELU "
    "SiLU Sigmoid Softplus Softsign Tanh Tanhshrink"
)
_KNOWN = {
    "rlxray.sb3": "InterpretableExtractor",
    "torch.nn.modules.activation": _ACTIVATIONS,
    "torch.nn.modules.linear": "Identity",
    "stable_baselines3.common.torch_layers": "FlattenExtractor NatureCNN CombinedExtractor",
    "stable_baselines3.common.policies": (
        "ActorCriticPolicy ActorCriticCnnPolicy MultiInputActorCriticPolicy"
    ),
    "stable_baselines3.dqn.policies": "DQNPolicy CnnPolicy MultiInputPolicy",
    "stable_baselines3.sac.policies": "SACPolicy CnnPolicy MultiInputPolicy",
    "stable_baselines3.td3.policies": "TD3Policy CnnPolicy MultiInputPolicy",
    "sb3_contrib.qrdqn.policies": "QRDQNPolicy CnnPolicy MultiInputPolicy",
    "sb3_contrib.tqc.policies": "TQCPolicy CnnPolicy MultiInputPolicy",
    "sb3_contrib.crossq.policies": "CrossQPolicy",
    "sb3_contrib.ars.policies": "ARSPolicy ARSLinearPolicy",
    "sb3_contrib.common.recurrent.policies": (
        "RecurrentActorCriticPolicy RecurrentActorCriticCnnPolicy "
        "RecurrentMultiInputActorCriticPolicy"
    ),
    "sb3_contrib.common.maskable.policies": (
        "MaskableActorCriticPolicy MaskableActorCriticCnnPolicy MaskableMultiInputActorCriticPolicy"
    ),
}


def is_known(module: str, name: str) -> bool:
    return name in _KNOWN.get(module, "").split()


def resolve(value: Any, setting: str, argument: str) -> Any:
    """`value` with real classes for its names. `argument` is how the user can pass it instead."""
    if isinstance(value, dict):
        return {key: resolve(part, setting, argument) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(resolve(part, setting, argument) for part in value)
    if isinstance(value, PickledName) and is_known(value.module, value.name):
        require_extra("sb3", "This agent", value.module.partition(".")[0])
        return getattr(import_module(value.module), value.name)
    if isinstance(value, PickledName | PickledCall):
        raise InputError(
            f"The agent's {setting} is {_title(value)}, which is not among the classes that rlxray "
            "knows, and it runs no code from a file. Pass it yourself: "
            f"rlxray.load_agent(path, {argument}). "
            "On the command line, return that from a function and give file.py:function."
        )
    return value


def _title(value: PickledName | PickledCall) -> str:
    """cloudpickle stores a class from a script whole, with its name among the arguments."""
    if isinstance(value, PickledName):
        return repr(value)[:200]
    arguments = value.arguments
    if value.kind == "_class_setstate" and isinstance(arguments[0], PickledCall):
        arguments = arguments[0].arguments
    names = [argument for argument in arguments if isinstance(argument, str)]
    return names[0][:200] if names else "an object of your own"
