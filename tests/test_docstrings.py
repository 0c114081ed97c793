"""Every example in a docstring runs, and every public name describes itself in full."""

import ast
import doctest
import inspect
import re
from itertools import pairwise
from pathlib import Path
from typing import get_args, get_type_hints

import gymnasium as gym
import numpy as np
import pytest
import torch

import rlxray
from rlxray.agents.outputs import Outputs
from rlxray.runs.run import Curve

PACKAGE = Path(rlxray.__file__).parent
PUBLIC = [getattr(module, name) for module in (rlxray, rlxray.sb3) for name in module.__all__]


def is_text(node):
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)


def doctests():
    """Read from the source, since Python drops the strings under fields."""
    for file in sorted(PACKAGE.rglob("*.py")):
        for owner in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(owner, ast.Module | ast.ClassDef | ast.FunctionDef):
                name = f"{file.stem}.{getattr(owner, 'name', '')}"
                for node in filter(is_text, owner.body):
                    parse = doctest.DocTestParser().get_doctest
                    found = parse(node.value.value, {}, name, str(file), node.lineno - 1)
                    if found.examples:
                        yield found


def our_classes_in(hint):
    if inspect.isclass(hint) and hint.__module__.startswith("rlxray."):
        yield hint
    for part in get_args(hint):
        yield from our_classes_in(part)


def result_types():
    hints = [get_type_hints(each)["return"] for each in PUBLIC if inspect.isfunction(each)]
    # Methods return the first two.
    return [Outputs, Curve, *(kind for hint in hints for kind in our_classes_in(hint))]


def methods_of(kind):
    for name, member in vars(kind).items():
        if name == "__call__" or not name.startswith("_"):
            function = getattr(member, "fget", getattr(member, "func", member))
            if inspect.isfunction(function):
                yield function


def described_arguments(thing):
    section = re.search(r"^Args:\n((?: .*\n?)+)", inspect.cleandoc(thing.__doc__ or ""), re.M)
    return set(re.findall(r"^    \**(\w+): \S", section[1] if section else "", re.M))


def fields_of(kind):
    """Whether a string stands under each annotated field."""
    body = ast.parse(inspect.getsource(kind)).body[0].body
    return {
        node.target.id: is_text(below)
        for node, below in pairwise([*body, None])
        if isinstance(node, ast.AnnAssign)
    }


def parameters_of(function):
    return set(inspect.signature(function).parameters) - {"self"}


def name_of(thing):
    return thing.__qualname__


DOCUMENTED = list(dict.fromkeys([*PUBLIC, *result_types()]))
CLASSES = list(filter(inspect.isclass, DOCUMENTED))
FUNCTIONS = [
    *filter(inspect.isfunction, PUBLIC),
    *(method for kind in CLASSES for method in methods_of(kind)),
]


@pytest.mark.parametrize("test", list(doctests()), ids=lambda test: test.name)
def test_the_example_runs(test, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test.globs = {"rlxray": rlxray, "np": np, "torch": torch, "gym": gym}
    report = []
    with torch.random.fork_rng([]):
        failed, _ = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    if failed:
        pytest.fail("".join(report), pytrace=False)


@pytest.mark.parametrize("thing", DOCUMENTED, ids=name_of)
def test_it_has_an_example_that_shows_a_value(thing):
    _, _, example = (thing.__doc__ or "").partition("Examples:\n")
    assert any(each.want for each in doctest.DocTestParser().get_examples(example))


@pytest.mark.parametrize("function", FUNCTIONS, ids=name_of)
def test_a_function_describes_its_parameters_and_its_result(function):
    assert function.__doc__
    assert described_arguments(function) == parameters_of(function)
    if parameters_of(function) and function.__annotations__["return"] is not None:
        assert "Returns:\n" in function.__doc__


@pytest.mark.parametrize("kind", CLASSES, ids=name_of)
def test_a_class_describes_its_parameters_or_its_fields(kind):
    arguments = described_arguments(kind)
    if kind in PUBLIC and "__init__" in vars(kind) and not hasattr(kind, "__dataclass_fields__"):
        assert arguments == parameters_of(kind.__init__)
    else:
        fields = fields_of(kind)
        assert arguments <= set(fields)
        assert [name for name, text in fields.items() if not (text or name in arguments)] == []
