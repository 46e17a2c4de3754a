"""Find texts whose token Jaccard is above 0.8, exactly, without comparing all pairs.

With tokens sorted rarest first, two such sets share a token among their first few (the prefix
filter). Where the vocabulary is small, many sets share it, so the same filter is applied again to
what follows that token, and again, until few sets are left. Those are compared by their sketches
first: two sets differ in at least as many tokens as their sketches differ in bits.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import comb
from sys import intern

import numpy as np
from numpy.typing import NDArray

# Chinese and Japanese are written without spaces, so each character is a token.
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
# Python's \w leaves out the vowel signs of Indic scripts and Thai.
_TOKEN = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0e4e])+")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
# A set's record is three 64-bit words of sketch and one for its position. A group packs its
# records together, since following a pointer to each would take most of the time.
_SKETCH_BITS, _RECORD_BYTES = 192, 32
_LONGEST_SCAN = 512
# How many places in the index one set may take, once groups are split.
_MOST_COPIES = 256

_Tokens = tuple[int, ...]
# By the next shared token, then by a set's size and how many of its tokens were skipped.
_Node = dict[int, dict[tuple[int, int], "bytearray | _Node"]]


def normalised(text: str) -> str:
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(plain.casefold().replace("\u2019", "'").split())


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(normalised(text))


def find_originals(texts: Sequence[str]) -> list[int]:
    """For each text, the position of the first kept text that it duplicates, or else its own."""
    # A text with no token, such as an emoji, can only be an exact duplicate.
    words = [tuple(map(intern, dict.fromkeys(tokens(t) or [normalised(t)]))) for t in texts]
    counts = Counter(chain.from_iterable(words))
    order = {word: at for at, word in enumerate(sorted(counts, key=counts.__getitem__))}
    sets = [tuple(sorted(map(order.__getitem__, each))) for each in words]
    index = _Index(sets, unique_tokens=sum(count == 1 for count in counts.values()))
    known: dict[_Tokens, int] = {}
    for position, each in enumerate(sets):
        if each not in known:
            known[each] = index.original_of(position)
    return [known[each] for each in sets]


def _spare(size: int) -> int:
    """The most tokens of a set that a near duplicate can lack."""
    return (size - 1) // 5


def _record(own: _Tokens, position: int) -> bytes:
    sketch = sum({1 << token % _SKETCH_BITS for token in own})
    return (sketch | position << _SKETCH_BITS).to_bytes(_RECORD_BYTES, "little")


def _rows(records: bytes) -> NDArray[np.uint64]:
    return np.frombuffer(records, "<u8").reshape(-1, 4)


class _Index:
    def __init__(self, sets: Sequence[_Tokens], unique_tokens: int) -> None:
        self._sets = sets
        self._records = [_record(each, position) for position, each in enumerate(sets)]
        # Tokens numbered below this occur in one text only, so they cannot lead to a duplicate.
        self._unique_tokens = unique_tokens
        self._root: _Node = {}

    def original_of(self, position: int) -> int:
        """Keeps the set if it duplicates none that is kept."""
        own = self._sets[position]
        if candidates := self._candidates(own):
            rows = _rows(candidates)
            apart = np.bitwise_count(rows ^ _rows(self._records[position]))
            # A near duplicate differs in under a quarter as many tokens as this set has.
            close = apart[:, 0] + apart[:, 1] + apart[:, 2] <= min(len(own) // 4, _SKETCH_BITS)
            members = set(own)
            for other in sorted(map(int, set(rows[close, 3].tolist()))):
                theirs = self._sets[other]
                if 9 * len(members.intersection(theirs)) > 4 * (len(own) + len(theirs)):
                    return other
        self._add(self._root, position, 0, 0)
        return position

    def _add(self, node: _Node, position: int, shared: int, passed: int) -> None:
        own = self._sets[position]
        for skipped in range(passed, _spare(len(own)) + 1):
            if (token := own[shared + skipped]) >= self._unique_tokens:
                group = node.setdefault(token, {}).setdefault((len(own), skipped), bytearray())
                if isinstance(group, bytearray):
                    group += self._records[position]
                else:
                    self._add(group, position, shared + 1, skipped)

    def _candidates(self, own: _Tokens) -> bytes:
        size, spare, longest = len(own), _spare(len(own)), _LONGEST_SCAN * _RECORD_BYTES
        found = []
        ahead = [(self._root, 0, 0)]
        while ahead:
            node, shared, passed = ahead.pop()
            for skipped in range(passed, min(spare + 1, size - shared)):
                if not (groups := node.get(own[shared + skipped])):
                    continue
                for key, group in groups.items():
                    # Jaccard is above 4/5 when the overlap is above 4/9 of both sizes together.
                    too_few = 4 * (size + key[0]) // 9
                    # The length and position filters: skipped tokens cannot be shared.
                    if size - skipped <= too_few or key[0] - key[1] <= too_few:
                        continue
                    if isinstance(group, bytearray) and len(group) > longest:
                        group = groups[key] = self._split(group, shared + 1, *key)
                    if isinstance(group, bytearray):
                        found.append(group)
                    else:
                        ahead.append((group, shared + 1, skipped))
        return b"".join(found)

    def _split(self, group: bytearray, shared: int, size: int, passed: int) -> bytearray | _Node:
        spare = _spare(size)
        if shared >= size - spare or comb(spare + shared + 1, spare) > _MOST_COPIES:
            return group
        node: _Node = {}
        for position in _rows(bytes(group))[:, 3].tolist():
            self._add(node, position, shared, passed)
        return node
