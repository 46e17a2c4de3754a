"""Generate a conversation log whose funnel is known by construction.

Requests fill templates from a small vocabulary, which is the hard case for finding duplicates.
"""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_SLOTS = [
    words.split()
    for words in (
        "home shop blog admin help news team jobs docs forum events photos music video travel food",
        "top bottom left right inner outer first second third last main side upper lower mid end",
        "old new wide narrow tall short flat plain faint dark light slim thick tiny huge empty",
        "user price order story brand offer promo status review author topic city date map tag tip",
        "header footer banner card badge label title icon avatar link logo row tile box chip note",
        "north south east west spring summer autumn winter dawn noon dusk night sun moon star sky",
    )
]
_CHARACTERS = [[chr(0x6728 + 16 * slot + word) for word in range(16)] for slot in range(6)]
_STOCK_NOISE = ("thanks!", "ok, continue", "你好", "improve everything", "优化一下整个项目")


def write_planted_log(file: Path, queries: int, seed: int = 0) -> dict[str, int]:
    """Returns the funnel's counts, and how many selected queries had failed before."""
    planter = _Planter(queries, random.Random(seed))
    with file.open("w", encoding="utf-8") as log:
        while planter.counts["queries"] < queries:
            name = f"c{planter.counts['queries']}"
            # A conversation has at most 50 turns. Near the end, single turns fill the log exactly.
            for turn in planter.conversation(short=queries - planter.counts["queries"] < 50):
                planter.counts["queries"] += 1
                log.write(json.dumps({"conversation": name, **turn}, ensure_ascii=False) + "\n")
    return planter.counts


class _Planter:
    def __init__(self, queries: int, chance: random.Random) -> None:
        keys = ("queries", "deduplicated", "filtered", "selected", "failed_before")
        self.counts = dict.fromkeys(keys, 0)
        self._chance = chance
        self._numbers = iter(chance.sample(range(16**5), queries))
        self._noise_said: set[str] = set()
        self._earlier: list[str] = []

    def conversation(self, short: bool) -> Iterator[dict[str, Any]]:
        requests = []
        failed = 0
        for _ in range(1 if short else self._chance.randint(1, 7)):
            requests.append(text := self._request())
            rollback = self._chance.random() < 0.05
            yield {"text": text, "edited": True, "rollback": rollback}
            rewordings = 0 if short else self._chance.choices(range(5), (90, 4, 3, 2, 1))[0]
            for word in ("", "please", "now", "again")[:rewordings]:
                yield {"text": f"{text.upper()} {word}!", "edited": True}
            failed += rollback or rewordings >= 2
            if not short and self._chance.random() < 0.4:
                yield self._noise()
        if self._earlier and not short and self._chance.random() < 0.1:
            yield {"text": f"{self._chance.choice(self._earlier)} thanks"}
        self._earlier += requests
        self.counts["filtered"] += len(requests)
        self.counts["selected"] += min(3, len(requests))
        # All are equally hard, so those that failed outrank the rest.
        self.counts["failed_before"] += min(3, failed)

    def _noise(self) -> dict[str, Any]:
        match self._chance.randrange(5):
            case 0:
                return {"text": self._request(), "blocked": True}
            case 1:
                return {"text": self._request(), "edited": False}
            case 2:
                return {"text": f"[system] {self._request()}"}
            case 3:
                # It passes the filters, and ranks too low.
                self.counts["filtered"] += 1
                return {"text": f"make the {' '.join(self._fresh(_SLOTS))} look nicer"}
        text = self._chance.choice(_STOCK_NOISE)
        self.counts["deduplicated"] += text not in self._noise_said
        self._noise_said.add(text)
        return {"text": text}

    def _request(self) -> str:
        if self._chance.random() < 0.2:
            return f"把{''.join(self._fresh(_CHARACTERS))}改成蓝色"
        return "on the {} screen give {} {} {} {} a blue {} outline".format(*self._fresh(_SLOTS))

    def _fresh(self, slots: list[list[str]]) -> list[str]:
        """The last word is a check digit, so any two texts differ in two words or more."""
        self.counts["deduplicated"] += 1
        digits = [int(digit, 16) for digit in f"{next(self._numbers):05x}"]
        return [slot[at] for slot, at in zip(slots, [*digits, sum(digits) % 16], strict=True)]
