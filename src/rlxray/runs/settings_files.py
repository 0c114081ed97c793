"""The settings files that lie beside a log, read as data. No YAML tag is followed."""

import json
from io import BytesIO
from pathlib import Path
from typing import Any

import yaml

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.trees import flattened

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 50_000


BESIDE_A_LOG = (
    *(".hydra/config.yaml", "config.yaml", "configuration.yaml", "hparams.yaml"),
    *("config.json", "cfg.json", "args.json", "variant.json", "params.json"),
    *("params/env.yaml", "params/agent.yaml"),
)


class _Loader(yaml.SafeLoader):
    pass


def _tagged(loader: _Loader, tag: str, node: Any) -> Any:
    if isinstance(node, yaml.SequenceNode):
        items = loader.construct_sequence(node, deep=True)
        return dict(*items) if tag.endswith("OrderedDict") else items
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    return node.value or tag.partition(":")[2]


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _tagged)


def zoo_settings_in(folder: Path) -> dict[str, Any]:
    """The zoo keeps them in a subfolder named for the environment."""
    found: dict[str, Any] = {}
    for place in [folder, *(file.parent for file in sorted(folder.glob("*/args.yml"))[:1])]:
        found |= read_settings(place / "args.yml") | read_settings(place / "config.yml")
    return found


def settings_beside(folder: Path, name: str) -> dict[str, Any]:
    """One of `BESIDE_A_LOG`, flattened."""
    path = folder / name
    inside = path.is_file() and path.resolve().is_relative_to(folder.resolve())
    if not (inside and path.stat().st_size <= MAX_BYTES):
        return {}
    if path.suffix == ".json":
        with blaming(f"Cannot read {name}", "Mend it, or move it away."):
            found = dict(flattened(json.loads(path.read_bytes())))
    else:
        found = dict(flattened(read_settings(path)))
    prefix = "env_config/" * (path.name == "env.yaml")
    # Spinning Up stores its objects under their addresses.
    return {prefix + key: value for key, value in found.items() if " at 0x" not in f"{key}{value}"}


def literal(text: str) -> Any:
    """A setting that was stored as text."""
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except (ValueError, RecursionError):
        return text


def read_settings(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    if not path.is_file():
        return {}
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for settings.")
    with blaming(f"Cannot read {path}", "Mend it, or move it away."):
        text = path.read_bytes()
        _check_size(text, path)
        settings = yaml.load(BytesIO(text), _Loader) or {}
        return {str(key).lower(): value for key, value in settings.items()}


def _check_size(text: bytes, path: Path) -> None:
    """Counts values as they would be with every alias written out."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    count = 0
    # From a stream, an error does not quote the line, which may hold a secret.
    for event in yaml.parse(BytesIO(text), _Loader):
        if isinstance(event, yaml.AliasEvent):
            # An alias to something still open is a cycle.
            count += sizes.get(event.anchor, MAX_VALUES)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1
        count += 1
        if count > MAX_VALUES or len(opened) > MAX_DEPTH:
            raise InputError(
                f"{path} is over the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels."
            )
