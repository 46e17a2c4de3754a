"""Estimate a task's cost from its tokens, at the list prices that ship in genai-prices."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import lru_cache

from fullpass_formats.runs.effort import Effort
from leaderboard.models import LanguageModel

# Rates are read off a request this small. The library would take a whole task's tokens for one
# request, and charge all of them at the rate for very long prompts.
_SAMPLE = 1000


@dataclass(frozen=True)
class Prices:
    """US dollars for one token of each kind."""

    fresh_input: float
    cache_read: float
    cache_write: float
    output: float

    def cost(self, effort: Effort) -> float | None:
        if not effort.tokens:
            return None
        return float(sum(rate * (getattr(effort, kind) or 0) for kind, rate in vars(self).items()))


def prices_of(model: LanguageModel, day: date) -> Prices | None:
    """None for a model that the library does not know, or that has no price."""
    spellings = dict.fromkeys([model.name, model.slug, model.slug.replace(".", "-")])
    return next(filter(None, (_look_up(spelling, day) for spelling in spellings)), None)


@lru_cache(maxsize=1024)
def _look_up(name: str, day: date) -> Prices | None:
    # Its price list takes a while to load, and most processes never need it.
    from genai_prices import Usage, calc_price

    def rate(**tokens: int) -> float:
        noon = datetime.combine(day, time(12), UTC)
        price = calc_price(Usage(**tokens), name, genai_request_timestamp=noon)
        return float(price.total_price) / _SAMPLE

    try:
        prices = Prices(
            fresh_input=rate(input_tokens=_SAMPLE),
            cache_read=rate(input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE),
            cache_write=rate(input_tokens=_SAMPLE, cache_write_tokens=_SAMPLE),
            output=rate(output_tokens=_SAMPLE),
        )
    except LookupError:
        return None
    return prices if prices.output else None
