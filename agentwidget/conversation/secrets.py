"""Tells secrets by the names that they go under, and hides them in any data."""

from __future__ import annotations

import base64
import bisect
import contextlib
import functools
import hashlib
import html
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus

from msgspec import Struct
from msgspec.structs import replace

T = TypeVar("T")

HIDDEN = "[hidden]"
MARK = re.compile(r"\[hidden\]\{[0-9a-f]{8}\}")
"""Stands for one particular secret, so that it can be put back before the text is sent."""

_SHORTEST = 8
"""The length of the shortest secret. A shorter value would turn up in ordinary words."""
_SHORTEST_CUT = 12
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"\w*(token|secret|password|cookie|credential|(api|access|private)key)s?|keys?|passwd|pwd"
    r"|passphrase|o?auth|authorization|authentication|bearer|jwt|sig|signature"
)
_PLAIN_NAME = re.compile(
    r"\b(user|username|e?mail|name|type|version|url|header|role)$"
    r"|\b(issue|ticket|project|primary|foreign|sort|partition|routing|join|group|lookup|cache"
    r"|idempotency|row|object|tool) keys?$"
)
_PLAIN_VALUE = re.compile(r"[a-z]+([-_.][a-z]+)*")
_SENT_BACK = {"content", "input", "arguments", "proposed_arguments", "decision", "draft", "edit"}
"""The fields that a user may edit or pass on to an agent."""
_OURS = {"status", "kind", "source", "key", "allowed", "match", "decided", "carried"}
_OURS |= {"role", "id", "name", "agent", "digest", "mime_type"}
"""The fields that hold our own words and names, which must stay as they are."""


class Secrets:
    """The secrets that a session knows, in each spelling that a server may echo.

    Attributes:
        spellings: Longest first. It is replaced, never changed, so any thread may read it.
    """

    def __init__(self, spellings: Iterable[str] = ()) -> None:
        self.spellings: tuple[str, ...] = ()
        self._sorted: list[str] = []
        self._initials: set[str] = set()
        self.add(spellings)

    def __repr__(self) -> str:
        return "Secrets(...)"

    def add(self, spellings: Iterable[str]) -> None:
        if new := set(spellings).difference(self.spellings):
            self._sorted = every = sorted(new.union(self.spellings))
            self._initials = {each[0] for each in every}
            self.spellings = tuple(sorted(every, key=len, reverse=True))

    def learn(self, data: Any) -> None:
        """Adds every text that JSON holds under a name such as "api_key", at any depth."""
        level = [(data, False)]
        for value, is_secret in level:
            if isinstance(value, dict):
                level += [(v, _is_secret(str(name), is_secret)) for name, v in value.items()]
            elif isinstance(value, list | tuple):
                level += [(member, is_secret) for member in value]
            elif is_secret and isinstance(value, str):
                self.add(_spellings(value))

    def learn_request(self, headers: Mapping[str, str], query: Mapping[str, str]) -> None:
        """Adds a request's secrets. Any opaque value in its query is one, as in `?code=`."""
        if headers or query:
            opaque = {name: v for name, v in query.items() if not _PLAIN_VALUE.fullmatch(v)}
            opaque.pop("o", None)  # A workspace's id.
            self.learn([dict(headers), dict(query), {"secret": opaque}])

    def hide_cut(self, text: str) -> str:
        """Hides the beginning of a secret too, in a text that may have been cut within one."""
        text = self._hidden(text)
        for spelling in self.spellings:
            while (
                len(spelling) > _SHORTEST_CUT and (at := text.find(spelling[:_SHORTEST_CUT])) >= 0
            ):
                end = _SHORTEST_CUT
                while end < len(spelling) and text.startswith(spelling[end], at + end):
                    end += 1
                text = text[:at] + HIDDEN + text[at + end :]
        return text

    def begun_by(self, text: str) -> int:
        """How many characters at the end of the text could be the beginning of a secret."""
        every, longest = self._sorted, len(self.spellings[0]) if self.spellings else 0
        for at in range(max(0, len(text) - longest + 1), len(text)):
            if text[at] in self._initials:
                following = bisect.bisect(every, end := text[at:])
                if following < len(every) and every[following].startswith(end):
                    return len(end)
        return 0

    def spans_in(self, text: str) -> Iterator[tuple[int, int]]:
        for spelling in filter(text.__contains__, self.spellings):
            yield from (found.span() for found in re.finditer(re.escape(spelling), text))

    def hide(self, value: T) -> T:
        """For showing: `[hidden]`, and a mark in what may go back to the agent."""
        return cast(T, _rewritten(value, self._hidden, self._marked))

    def mark(self, value: T) -> T:
        """For storing: a mark in place of each secret."""
        return _rewritten(value, self._marked, self._marked) if self.spellings else value

    def reveal(self, value: T) -> T:
        """For sending: each mark replaced by its secret. That of an unknown one stays."""
        return cast(T, _rewritten(value, self._revealed, self._revealed))

    def _hidden(self, text: str) -> str:
        for spelling in self.spellings:
            text = text.replace(spelling, HIDDEN)
        return unmarked(text)

    def _marked(self, text: str) -> str:
        for spelling in self.spellings:
            if spelling in text:
                text = text.replace(spelling, _mark_of(spelling))
        return text

    def _revealed(self, text: str) -> str:
        for spelling in self.spellings if MARK.search(text) else ():
            text = text.replace(_mark_of(spelling), spelling)
        return text


def unmarked(text: str) -> str:
    """The text with plain `[hidden]` in place of each mark."""
    return MARK.sub(HIDDEN, text) if HIDDEN in text else text


def has_mark(value: Any) -> bool:
    return _rewritten(value, unmarked, unmarked) is not value


def is_credential(name: str) -> bool:
    """Whether a name is surely a credential's, so that its value may be left out altogether."""
    ending = re.search(r"(authorization|token|key|secret|cookie|password|sig)$", name, re.I)
    return bool(ending) and _is_secret(name, False)


@functools.lru_cache(maxsize=256)
def _is_secret(name: str, is_within_one: bool) -> bool:
    """By whole words: "X-Api-Key" and "apiKey" are, and "keyspace" and "X-Auth-User" are not."""
    words = [word.lower() for word in _WORD.findall(name)]
    is_named_so = any(map(_SECRET_WORD.fullmatch, words))
    return (is_within_one or is_named_so) and not _PLAIN_NAME.search(" ".join(words))


@functools.lru_cache(maxsize=64)
def _spellings(value: str) -> frozenset[str]:
    """Each spelling of the secrets in a value: a token, cookies, or Basic sign-in's password."""
    scheme, _, token = value.partition(" ")
    secrets = {token if scheme.lower() in ("basic", "bearer", "token", "apikey") else value}
    secrets |= set(re.findall(r"(?:^|; )[\w.-]+=([^;]+)", value))
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            user, _, password = base64.b64decode(token).decode().partition(":")
            secrets.add(password or user)
    return frozenset(
        spelling
        for secret in secrets
        if len(secret) >= _SHORTEST
        for spelling in _encodings(secret)
    )


def _encodings(secret: str) -> Iterator[str]:
    data, escaped = secret.encode(errors="replace"), json.dumps(secret)[1:-1]
    yield from (secret, html.escape(secret), repr(secret)[1:-1])
    yield from (escaped, escaped.replace("/", "\\/"), json.dumps(escaped)[1:-1])
    for quoted in (quote(data), quote(data, safe=""), quote_plus(data)):
        yield from (quoted, re.sub("%..", lambda escape: escape[0].lower(), quoted))


@functools.lru_cache(maxsize=256)
def _mark_of(spelling: str) -> str:
    """A slow and short digest: enough to recognise the secret, and too little to confirm it."""
    digest = hashlib.pbkdf2_hmac(
        "sha256", spelling.encode(errors="replace"), b"agentwidget", 50_000
    )
    return f"{HIDDEN}{{{digest[:4].hex()}}}"


def _rewritten(value: Any, change: Callable[[str], str], sent_back: Callable[[str], str]) -> Any:
    """The value with its texts changed; the very same object if none has."""
    if isinstance(value, str):
        return value if (text := change(value)) == value else text
    if isinstance(value, bytes):  # A file. Latin-1 reads any bytes, and writes them back the same.
        text = sent_back(before := value.decode("latin-1"))
        return value if text == before else text.encode("latin-1", "replace")
    if isinstance(value, Struct):
        changes = {}
        for name in value.__struct_fields__:
            if (old := getattr(value, name)) and not (
                name in _OURS and isinstance(old, str | tuple)
            ):
                new = _rewritten(old, sent_back if name in _SENT_BACK else change, sent_back)
                if new is not old:
                    changes[name] = new
        return replace(value, **changes) if changes else value
    if type(value) is dict:
        pairs = list(value.items())
        return value if (new := _rewritten(pairs, change, sent_back)) is pairs else dict(new)
    if type(value) in (list, tuple):
        members = [_rewritten(member, change, sent_back) for member in value]
        is_same = all(new is old for new, old in zip(members, value, strict=True))
        return value if is_same else type(value)(members)
    return value
