"""The provider behind a gateway, and the report on how a task's calls to it went."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from typing import Any

from authoring.gateway.spending import Call, Price, Tokens, list_cost
from grading.faults import PlatformFault, RequestRefused

LONGEST_REPLY = 128_000


@dataclass(frozen=True)
class Provider:
    # With or without /v1. Its query goes with every call, and is not shown to the agent.
    url: str = field(repr=False)
    # Empty for a server that needs none.
    key: str = field(default="", repr=False)
    # In place of the list price.
    price: Price | None = None
    # Request fields to pass on besides the usual ones.
    more_fields: Collection[str] = ()
    # The most output tokens that a call with no cap of its own is taken to cost.
    longest_reply: int = LONGEST_REPLY

    def cost(
        self, model: str, tokens: Tokens, hourly: int = 0, tier: Mapping[str, str] | None = None
    ) -> Decimal | None:
        """None if the model has no price, in which case no budget can hold."""
        if self.price:
            return self.price.of(tokens)
        return list_cost(tokens, model, self.url, hourly, tier)


class Cause(StrEnum):
    OUTAGE = "The model's API failed."
    ACCESS = "The model's API refused the key or the model's name, or there is no credit left."
    BUDGET = "The budget is spent."
    SHARE = "The task's share of the budget is spent."
    # A command of the agent's can bring this about too, while its harness goes on unharmed.
    REQUEST = "A call to the model failed."

    @classmethod
    def of(cls, fault: PlatformFault) -> "Cause":
        if isinstance(fault, RequestRefused):
            return cls.REQUEST
        return cls.OUTAGE if fault.is_outage else cls.ACCESS


@dataclass(frozen=True)
class Trouble:
    cause: Cause
    # For the operator. It holds no key.
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.cause} {self.detail}".strip()


@dataclass(frozen=True)
class Report:
    calls: tuple[Call, ...] = ()
    # How many of them the model answered in full, or its content filter stopped.
    replies: int = 0
    # What went wrong with the last call. A full context or a content filter is the model's doing.
    trouble: Trouble | None = None
    # Time that the agent lost to outages and to waiting for the budget.
    lost_seconds: float = 0

    @property
    def served_models(self) -> list[str]:
        return sorted({call.served_model for call in self.calls} - {""})

    @property
    def figures(self) -> dict[str, Any]:
        """Tokens and cost by the names of a run's effort, as far as they are known."""
        counted = [call for call in self.calls if call.tokens]
        if not counted:
            return {}
        tokens = vars(sum((call.tokens for call in counted if call.tokens), Tokens()))
        costs = [call.cost for call in counted if call.cost is not None]
        return tokens | ({"cost_usd": float(sum(costs))} if len(costs) == len(counted) else {})
