"""`file.py:function`: the only input that runs code, and only ever when the user types it."""

import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterable
from functools import wraps
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

from rlxray._internal.errors import InputError, blaming, did_you_mean
from rlxray._internal.process import importable_from


def names_code(text: str) -> bool:
    return text.lower().endswith(".py") or text.rpartition(":")[0].lower().endswith(".py")


def split_code_address(text: str) -> tuple[Path, str]:
    """The file and the name, which is empty if none was given."""
    file, _, name = (f"{text}:" if text.lower().endswith(".py") else text).rpartition(":")
    return Path(file).expanduser(), name


def find_function(text: str) -> Callable[..., Any]:
    """As under `python file.py`, the file may import its neighbours, at once or when called."""
    path, name = split_code_address(text)
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path before the colon.")
    if not name:
        raise InputError(f"Name the function to call too, as in {path}:make_agent.")
    folder, module = path.resolve().parent, run_file(path)
    function = getattr(module, name, None)
    if function is None:
        hint = did_you_mean(name, vars(module)) or " Check the name after the colon."
        raise InputError(f"{path} has no function {name!r}.{hint}")
    if not callable(function):
        raise InputError(f"{name} in {path} is not a function. Name a function that returns it.")
    if not (inspect.isfunction(function) or inspect.isclass(function)):
        return function

    @wraps(function, updated=())
    def beside_its_neighbours(*arguments: Any, **options: Any) -> Any:
        with importable_from(folder):
            return function(*arguments, **options)

    return beside_its_neighbours


def keep_neighbours_importable(words: Iterable[str]) -> None:
    """For a process of our own, so that an import inside `step` or `forward` works too."""
    folders = {str(split_code_address(w)[0].resolve().parent) for w in words if names_code(w)}
    sys.path[:0] = sorted(folders - set(sys.path))


def run_file(path: Path) -> ModuleType:
    path = path.resolve()
    # Named for its text too, so that an edited file runs again and an unchanged one does not.
    name = f"rlxray_user_{sha256(bytes(path) + path.read_bytes()).hexdigest()[:12]}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        with (
            importable_from(path.parent),
            blaming(f"Running {path.name} failed", "Check that `python` runs it."),
        ):
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
