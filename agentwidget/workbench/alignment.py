"""Lines up two sequences in bounded time."""

from __future__ import annotations

import difflib
import itertools
from collections import Counter
from collections.abc import Hashable, Sequence

_STEPS = 3_000_000
_LONG = 1_500

Block = tuple[int, int, int]
"""Where a common stretch begins in each sequence, and its length."""


def common_blocks(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Block]:
    """The stretches that both have, in order, and then an empty block at their ends.

    difflib takes cubic time on repetitive input, so its search gets a budget here. What is left
    when that is spent counts as changed.
    """
    head = common_length(a, b)
    tail = common_length(a[head:][::-1], b[head:][::-1])
    blocks = [(0, 0, head), (len(a) - tail, len(b) - tail, tail)]
    counts = Counter(b)
    common = len(b) // 100 + 1 if len(b) > _LONG else len(b)  # difflib skips items above this.
    steps = (1 + (counts[item] if counts[item] <= common else 0) for item in a)
    cost = list(itertools.accumulate(steps, initial=0))
    matcher = difflib.SequenceMatcher(None, a, b, autojunk=len(b) > _LONG)
    budget, gaps = _STEPS, [(head, len(a) - tail, head, len(b) - tail)]
    for a_low, a_high, b_low, b_high in gaps:
        if a_low < a_high and b_low < b_high and (price := cost[a_high] - cost[a_low]) <= budget:
            budget -= price
            i, j, size = matcher.find_longest_match(a_low, a_high, b_low, b_high)
            if size:
                blocks.append((i, j, size))
                gaps += [(a_low, i, b_low, j), (i + size, a_high, j + size, b_high)]
    return [*sorted(block for block in blocks if block[2]), (len(a), len(b), 0)]


def common_length(a: Sequence[Hashable], b: Sequence[Hashable]) -> int:
    """How many items both begin with."""
    differing = (at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))
