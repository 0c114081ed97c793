"""`file.py:function`: the only input that runs code, and only ever when the user types it."""

import importlib.util
import sys
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

from rlxray.errors import InputError, blaming, did_you_mean


def names_code(text: str) -> bool:
    return text.lower().endswith(".py") or text.rpartition(":")[0].lower().endswith(".py")


def find_function(text: str) -> Callable[..., Any]:
    file, _, name = (f"{text}:" if text.lower().endswith(".py") else text).rpartition(":")
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path before the colon.")
    if not name:
        raise InputError(f"Name the function to call too, as in {file}:make_agent.")
    module = _imported(path.resolve())
    function = getattr(module, name, None)
    if function is None:
        hint = did_you_mean(name, vars(module)) or " Check the name after the colon."
        raise InputError(f"{path} has no function {name!r}.{hint}")
    if not callable(function):
        raise InputError(f"{name} in {path} is not a function. Name a function that returns it.")
    return function


def _imported(path: Path) -> ModuleType:
    # Named for its text too, so that an edited file runs again and an unchanged one does not.
    name = f"rlxray_user_{sha256(bytes(path) + path.read_bytes()).hexdigest()[:12]}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # As under `python file.py`, the file may import its neighbours, now or when it is called.
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    try:
        with blaming(f"Running {path.name} failed", "Check that `python` runs it."):
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
