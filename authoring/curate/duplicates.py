"""Find texts whose token Jaccard is above 0.8, exactly, without comparing all pairs.

With tokens sorted rarest first, two such sets share a token among their first few (the prefix
filter). Where the vocabulary is small, many sets share it, so the same filter is applied again to
what follows that token, and again, until few sets are left to compare.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import comb
from sys import intern

# Chinese and Japanese are written without spaces, so each character is a token.
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
# Python's \w leaves out the vowel signs of Indic scripts and Thai.
_TOKEN = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0e4e])+")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_BITS = [1 << bit for bit in range(240)]
_LONGEST_SCAN = 24
# How many places in the index one set may take, once groups are split.
_MOST_COPIES = 256

_Tokens = tuple[int, ...]
# By the next shared token, then by a set's size and how many of its tokens were passed over.
_Node = dict[int, dict[tuple[int, int], "list[int] | _Node"]]


def normalised(text: str) -> str:
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(plain.casefold().replace("\u2019", "'").split())


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(normalised(text))


def find_originals(texts: Sequence[str]) -> list[int]:
    """For each text, the position of an earlier kept text that it duplicates, or else its own."""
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


class _Index:
    def __init__(self, sets: Sequence[_Tokens], unique_tokens: int) -> None:
        self._sets = sets
        # Two sets differ in at least as many tokens as their sketches differ in bits.
        self._sketches = [sum({_BITS[token % len(_BITS)] for token in each}) for each in sets]
        # Tokens numbered below this occur in one text only, so they lead nowhere.
        self._unique_tokens = unique_tokens
        self._root: _Node = {}

    def original_of(self, position: int) -> int:
        """Keeps the set if it duplicates none that is kept."""
        found = self._search(self._sets[position], self._sketches[position])
        if found is None:
            self._add(self._root, position, 0, 0)
        return position if found is None else found

    def _add(self, node: _Node, position: int, shared: int, passed: int) -> None:
        own = self._sets[position]
        for skipped in range(passed, _spare(len(own)) + 1):
            if (token := own[shared + skipped]) >= self._unique_tokens:
                group = node.setdefault(token, {}).setdefault((len(own), skipped), [])
                if isinstance(group, list):
                    group.append(position)
                else:
                    self._add(group, position, shared + 1, skipped)

    def _search(self, own: _Tokens, sketch: int) -> int | None:
        size, members, sets, sketches = len(own), set(own), self._sets, self._sketches
        spare = _spare(size)
        ahead = [(self._root, 0, 0)]
        while ahead:
            node, shared, passed = ahead.pop()
            for skipped in range(passed, min(spare + 1, size - shared)):
                if not (groups := node.get(own[shared + skipped])):
                    continue
                for key, group in groups.items():
                    # Jaccard is above 4/5 when the overlap is above 4/9 of both sizes together.
                    too_few = 4 * (size + key[0]) // 9
                    # The length and position filters: what was passed over cannot be shared.
                    if size - skipped <= too_few or key[0] - key[1] <= too_few:
                        continue
                    if isinstance(group, list) and len(group) > _LONGEST_SCAN:
                        group = groups[key] = self._split(group, shared + 1, *key)
                    if isinstance(group, dict):
                        ahead.append((group, shared + 1, skipped))
                        continue
                    most_apart = size + key[0] - 2 * (too_few + 1)
                    for other in group:
                        if (sketch ^ sketches[other]).bit_count() <= most_apart and (
                            len(members.intersection(sets[other])) > too_few
                        ):
                            return other
        return None

    def _split(self, group: list[int], shared: int, size: int, passed: int) -> list[int] | _Node:
        spare = _spare(size)
        if shared >= size - spare or comb(spare + shared + 1, spare) > _MOST_COPIES:
            return group
        node: _Node = {}
        for position in group:
            self._add(node, position, shared, passed)
        return node
