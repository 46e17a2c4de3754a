"""What calls to a model cost, and the ledger that keeps them within a budget."""

import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from decimal import Decimal
from typing import Protocol

_PER = 1_000_000


@dataclass(frozen=True)
class Tokens:
    """The four do not overlap. Thinking is output."""

    fresh_input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def input(self) -> int:
        return self.fresh_input + self.cache_read + self.cache_write


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens. Cached tokens cost as other input unless stated."""

    input: Decimal
    output: Decimal
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None

    def of(self, tokens: Tokens) -> Decimal:
        rates = (self.input, self.cache_read, self.cache_write, self.output)
        priced = zip(rates, astuple(tokens), strict=True)
        return Decimal(sum((self.input if rate is None else rate) * n for rate, n in priced)) / _PER


def dollars(text: str) -> Decimal:
    if not re.fullmatch(r"\d{1,9}(\.\d*)?|\.\d+", text.strip()):
        raise ValueError(f'"{text}" is not an amount such as 2.50.')
    return Decimal(text)


def price(text: str) -> Price:
    """From "INPUT,OUTPUT", or "INPUT,OUTPUT,CACHE_READ,CACHE_WRITE". Raises ValueError."""
    if not 2 <= len(rates := text.split(",")) <= 4:
        raise ValueError(f'"{text}" is not a price such as 3,15 or 3,15,0.30,3.75.')
    return Price(*map(dollars, rates))


def list_cost(
    tokens: Tokens,
    model: str,
    url: str = "",
    cached_for_an_hour: int = 0,
    tier: Mapping[str, str] | None = None,
) -> Decimal | None:
    """Of one call made now, at the host's own price or else the maker's. None if neither is known.

    `cached_for_an_hour` is the dearer part of the tokens that were written to the cache.
    """
    # It takes a while to load, and most of the site's processes never need it.
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=tokens.input,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=min(cached_for_an_hour, tokens.cache_write),
        output_tokens=tokens.output,
    )
    for name, host in ((model, url or None), (model.rpartition("/")[2], None)):
        with suppress(LookupError):
            found = genai_prices.calc_price(usage, name, provider_api_url=host, price_context=tier)
            # The list also has models whose price it does not know.
            if found.model_price.output_mtok is not None:
                return found.total_price
    return None


@dataclass(frozen=True)
class Call:
    """One call that has ended."""

    id: str
    # What the budget counts: the cost, or the worst case if the provider's figures never came.
    charge: Decimal
    # The provider's own figures, as far as it gave them.
    tokens: Tokens | None = None
    # In US dollars. None where the tokens or the price are not known.
    cost: Decimal | None = None
    # The model that the provider said it served.
    served_model: str = ""


class BudgetSpent(Exception):
    """A call's worst case is more than is left, even if the calls under way cost nothing."""


class ShareSpent(BudgetSpent):
    """A call would take its task past what one task may have. Other tasks can go on."""


class Ledger(Protocol):
    """A gateway calls these from one thread of its own, where they may block briefly."""

    def reserve(self, call_id: str, worst_case: Decimal) -> bool:
        """Hold this much of the budget, before the call goes out. Raises BudgetSpent.

        False means that calls under way hold what it needs, and the gateway will ask again.
        """

    def settle(self, call: Call) -> None:
        """Put the charge in place of what was held. A second time changes nothing."""


class MemoryLedger:
    """For the gateways of one process."""

    def __init__(self, budget: Decimal | None = None) -> None:
        self.budget = budget
        self.spent = Decimal(0)
        self._held: dict[str, Decimal] = {}
        self._lock = threading.Lock()

    def reserve(self, call_id: str, worst_case: Decimal) -> bool:
        with self._lock:
            if self.budget is not None:
                if (left := self.budget - self.spent) < worst_case:
                    raise BudgetSpent
                if left - sum(self._held.values()) < worst_case:
                    return False
            self._held[call_id] = worst_case
            return True

    def settle(self, call: Call) -> None:
        with self._lock:
            if self._held.pop(call.id, None) is not None:
                self.spent += call.charge
