"""The words that load an agent again on a command line, for a report to show."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlxray._internal.user_code import names_code, split_code_address


def arguments_for(source: Any, options: Mapping[str, Any]) -> tuple[str, ...]:
    """Empty if the source or an option is an object that cannot be typed."""
    words = []
    for name, value in {"": source, **options}.items():
        if value is None:
            continue
        if isinstance(value, list | tuple) and not any("," in str(each) for each in value):
            value = ",".join(map(str, value))
        if not (isinstance(value, str | Path) or value is False):
            return ()
        text = "none" if value is False else str(value)
        words += [f"--{name.replace('_', '-')}"] * bool(name)
        words.append(text if name in ("feature_names", "outputs") else _shareable(text))
    return tuple(words)


def _shareable(text: str) -> str:
    """People send reports to others, so a path outside the working folder keeps only its name."""
    path, function = split_code_address(text) if names_code(text) else (Path(text).expanduser(), "")
    if not path.is_absolute():
        return f"./{text}" if text.startswith("-") else text
    path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else Path(path.name)
    return _shareable(path.as_posix() + f":{function}" * bool(function))
