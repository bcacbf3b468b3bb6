"""Sets of addresses, as sorted lists of spans that do not overlap."""

from __future__ import annotations

from typing import Iterable, List, Tuple

Spans = List[Tuple[int, int]]  # Each has its start and its end.
END_OF_MEMORY = 1 << 64


def joined(spans: Iterable[tuple[int, int]]) -> Spans:
    result: Spans = []
    for start, end in sorted(spans):
        if result and result[-1][1] >= start:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def common(first: Spans, second: Spans) -> Spans:
    result = []
    one = other = 0
    while one < len(first) and other < len(second):
        start, end = max(first[one][0], second[other][0]), min(first[one][1], second[other][1])
        if start < end:
            result.append((start, end))
        if first[one][1] == end:
            one += 1
        else:
            other += 1
    return result


def without(first: Spans, second: Spans) -> Spans:
    edges = [0, *(edge for span in second for edge in span), END_OF_MEMORY]
    return common(first, list(zip(edges[::2], edges[1::2])))
