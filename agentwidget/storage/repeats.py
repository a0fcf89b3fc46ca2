"""Writes a file's bytes once, though a tool's result and a framework's state hold them again.

A long run of base64 that the file has already is written as `<base64 DIGEST>`, or as
`<base64url DIGEST>` for the other alphabet, and its line ends with `"repeats":true`.
"""

from __future__ import annotations

import hashlib
import re
import string
from collections.abc import Iterable, Iterator

_SHORTEST = 1_000
_ALPHABET = f"{string.ascii_letters}{string.digits}+/-_=".encode()
_SHAPE = bytes(b"a"[0] if byte in _ALPHABET else 0 for byte in range(256))
_TO_STANDARD, _TO_URL_SAFE = bytes.maketrans(b"-_", b"+/"), bytes.maketrans(b"+/", b"-_")
_REFERENCE = re.compile(rb"<base64(url)? ([0-9a-f]{64})>")
_FLAG = re.compile(rb',\s*"repeats":\s*true\s*}\s*$')


class RepeatWriter:
    """What one file has been given so far. `known` are the digests of its runs, oldest first."""

    def __init__(self, known: Iterable[bytes] = ()) -> None:
        self.known = dict.fromkeys(known)

    def shortened(self, line: bytes) -> bytes:
        if len(line) < _SHORTEST:
            return line
        pieces, done = [], 0
        for start, end, digest, standard in _runs(line):
            is_standard = (run := line[start:end]) == standard
            if digest in self.known and (is_standard or run == standard.translate(_TO_URL_SAFE)):
                pieces += [
                    line[done:start],
                    b"<base64%s %s>" % (b"url" * (not is_standard), digest),
                ]
                done = end
            self.known[digest] = None
        if not pieces or _REFERENCE.search(line):  # Its own text would be taken for a reference.
            return line
        return b"".join([*pieces, line[done:].removesuffix(b"}\n"), b',"repeats":true}\n'])

    def forget_after(self, count: int) -> None:
        """The lines that brought the later runs did not reach the file."""
        self.known = dict.fromkeys(list(self.known)[:count])


class RepeatReader:
    """The runs of the lines read so far, by digest."""

    def __init__(self) -> None:
        self.runs: dict[bytes, bytes] = {}

    def whole(self, line: bytes) -> bytes:
        if line.find(b'"repeats"', -40) < 0 or not (flag := _FLAG.search(line, len(line) - 40)):
            return line
        self.note(line)  # It may refer to a run of its own.
        return _REFERENCE.sub(self._run_of, line[: flag.start()]) + b"}"

    def note(self, line: bytes) -> None:
        if len(line) >= _SHORTEST:
            self.runs |= {digest: standard for _, _, digest, standard in _runs(line)}

    def _run_of(self, reference: re.Match[bytes]) -> bytes:
        if (run := self.runs.get(reference[2])) is None:
            raise ValueError("it refers to a file that no earlier line holds")
        return run.translate(_TO_URL_SAFE) if reference[1] else run


def _runs(line: bytes) -> Iterator[tuple[int, int, bytes, bytes]]:
    """Each run's place, digest and standard spelling. A pattern would be some 30 times slower."""
    shape, end = line.translate(_SHAPE), 0
    while (start := shape.find(b"a" * _SHORTEST, end)) >= 0:
        end = shape.index(0, start)
        if line[start - 1 : start] != b"\\":  # Or it would begin within an escape.
            standard = line[start:end].translate(_TO_STANDARD)
            yield start, end, hashlib.sha256(standard).hexdigest().encode(), standard
