"""Keeping secrets out of everything that rlxray stores, shows or prints.

`without_secrets` is the one guard. Settings pass it as they are recorded and as a run is opened,
and all text passes it again on its way to the page, to JSON and to the terminal.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

HIDDEN = "(hidden)"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r"\w*(secrets?|passw(or)?ds?|passphrase|credentials?)|pwd|creds")
_CREDENTIAL = re.compile(
    r"\w*(token|(api|access|private|secret|wandb)keys?)|o?auth|authori[sz]ation|bearer|cookies?"
    r"|dsn|webhook|netrc"
)
_PERSON = re.compile(r"entity|host(name)?|user(name)?|login|e?mail|ip")
_DATA = re.compile(
    r"obs|observation|state|image|pixel|rgb|cam(era)?|goal|action|reward|value|done|mask|info|in|"
    r"out|input|output|metric|log|sort|group|step|time|data|agent|policy|rng|has|door|"
    r"eos|bos|pad|unk|sep|cls|stop|start|end|per"
)
"""Before "key" or "token", these name a piece of data, as in `obs_key` and `eos_token`."""

_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?:(?P<flag>--[\w.-]{1,80})[ =]+|(?P<name>[\w.-]{1,80})["']?[ ]?[=:][ ]?"""
    r"""|(?<=["'])(?P<listed>[\w.-]{1,80})["'],[ ]?(?=["']))"""
)
_VALUE = re.compile(r"""(?:(?:Bearer|Basic) )?(?:"[^"]*"|'[^']*'|[^\s,;&"'}\])]+)""")
_KNOWN_SHAPES = re.compile(
    r"(?<![A-Za-z0-9])(?:hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|A[KS]IA[0-9A-Z]{16}"
    r"|(?:github_pat_|wandb_v1_|glpat-|xox[abeprs]-|AIza)[\w-]{20,}|sk-[\w-]{32,}"
    r"|eyJ[\w-]{8,4000}\.[\w-]{8,}\.[\w-]*)"
    r"|(?<=Bearer )[\w.~+/=-]{8,}|(?<=wandb login )[\w-]{8,}|(?<=://)[^\s/@'\"]{1,500}(?=@)"
    r"|(?:(?<=hooks\.slack\.com/)|(?<=/api/webhooks/))[\w/-]+"
    r"|(?:(?<= -u )|(?<= --user ))[^\s:]{1,100}:\S+"
    r"|-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[^-]*"
)
_HOME = re.compile(
    r"(?i)(?P<root>(?<![\w.])(?:/[\w.-]{1,40}){0,3}?/(?:home\d*|users)/|\b[a-z]:[\\/]+users[\\/]+"
    r"|(?<![\w./])~(?=[a-z][\w.-]{0,40}/))[\w.@-]+"
)
_ADDRESS = re.compile(r"\b\w{1,20}://[^\s'\"]+")
_FOLDERS = re.compile(r"(?:(?<![\w./…-])~?/(?! )|\b[A-Za-z]:[\\/])(?:[^\\/'\",\n]{1,255}[\\/]+)+")

Kind = Literal["password", "credential", "person"]


def without_secrets(value: Any) -> Any:
    """Text, or nested settings, with passwords, tokens, keys, hosts and user names hidden.

    A secret is known by its name (`api_key`, `--token X`, `password=X`) or by its shape.
    """
    return _guarded(value, None)


def without_places(text: str) -> str:
    """People send reports to others, so text from users' files loses its folders and addresses."""
    return _FOLDERS.sub("…/", _ADDRESS.sub("(address)", without_secrets(text)))


def shareable(settings: Mapping[str, Any]) -> dict[str, str]:
    """Settings as a report shows them."""
    return {key: without_places(str(v))[:300] for key, v in without_secrets(settings).items()}


def _guarded(value: Any, under: Kind | None) -> Any:
    if isinstance(value, Mapping):
        # Container platforms list variables as {"name": ..., "value": ...}.
        named = {"value": _introduced(value.get("name"))}
        return {
            _guarded(key, None): _guarded(part, _kind(str(key)) or named.get(key) or under)
            for key, part in value.items()
        }
    if isinstance(value, list | tuple):
        parts = [
            _guarded(part, under or _introduced(before))
            for before, part in zip((None, *value), value, strict=False)
        ]
        return tuple(parts) if isinstance(value, tuple) else parts
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        # A PIN is a secret, while `pad_token_id` and `num_users` are not.
        return HIDDEN if under == "password" and isinstance(value, int) and value > 999 else value
    if isinstance(value, str):
        return HIDDEN if under and value else _guarded_text(value)
    return HIDDEN if under else value


@lru_cache(maxsize=4096)
def _kind(name: str) -> Kind | None:
    words = [word.lower() for word in _WORD.findall(name)]
    for before, word in zip(["", *words], words, strict=False):
        if _PASSWORD.fullmatch(word) or (before and word == "pass" == words[-1]):
            return "password"
        plural = word in ("keys", "tokens") and before in ("api", "access", "private", "ssh")
        keyed = word == "key" and bool(before)
        if (plural or keyed or _CREDENTIAL.fullmatch(word)) and not _DATA.fullmatch(before):
            return "credential"
    return "person" if words == ["key"] or any(map(_PERSON.fullmatch, words)) else None


def _introduced(word: Any) -> Kind | None:
    """The kind of what follows `word` in a list, as in ["--token", X] or ("api_key", X)."""
    if not (isinstance(word, str) and re.fullmatch(r"[\w.-]{1,80}", word)):
        return None
    kind = _kind(word)
    return kind if word.startswith("-") or kind != "person" else None


def _guarded_text(text: str) -> str:
    pieces, done = [], 0
    for found in _ASSIGNMENT.finditer(text):
        kind = _introduced(found["listed"]) or _kind(found["flag"] or found["name"] or "")
        if not kind or found.start() < done or text.startswith(HIDDEN, found.end()):
            continue
        value = _VALUE.match(text, found.end())
        if value and _may_be_secret(value[0], kind, bool(re.search(r"\w: ?$", found[0]))):
            pieces += [text[done : found.end()], HIDDEN]
            done = value.end()
    text = _KNOWN_SHAPES.sub(HIDDEN, "".join(pieces) + text[done:])
    return _HOME.sub(r"\g<root>…", _own_home(str(Path("~").expanduser())).sub("~", text))


def _may_be_secret(text: str, kind: Kind, after_colon: bool) -> bool:
    if text.lower() in ("none", "null", "true", "false") or text.startswith("--"):
        return False
    # In a sentence such as "door_key: no problem found", the colon is only punctuation.
    if after_colon and (kind == "person" or re.fullmatch(r"[A-Za-z]{1,15}\.?|[\d.]{1,6}", text)):
        return False
    return kind == "password" or not re.fullmatch(r"-?\d{1,6}(\.\d*)?(e-?\d+)?", text)


@lru_cache(maxsize=1)
def _own_home(home: str) -> re.Pattern[str]:
    # Containers often give "/" as the home, which names nobody.
    return re.compile(rf"(?<![\w./]){re.escape(home)}(?![\w.-])" if len(home) > 1 else "(?!)")
