"""What a row spent: cost, time and tokens, each with how much of it is known."""

from collections.abc import Callable
from typing import NamedTuple

from leaderboard import formatting
from leaderboard.models import Entry

COST, COST_PER_FINISHED = "cost_per_task", "cost_per_finished_task"
# A mean over a few cheap tasks would make any row the cheapest, so it is not set against others.
ENOUGH_KNOWN = 0.95


class Measure(NamedTuple):
    name: str
    per: str
    write: Callable[[float], str]

    def __str__(self) -> str:
        return f"{self.name} {self.per}"

    @property
    def unit(self) -> str:
        """What follows an amount that has no heading above it."""
        return f"tokens {self.per}" if self.name == "Tokens" else self.per


MEASURES = {
    COST: Measure("Cost", "per task", formatting.dollars),
    COST_PER_FINISHED: Measure("Cost", "per finished task", formatting.dollars),
    "seconds_per_task": Measure("Time", "per task", formatting.duration),
    "tokens_per_task": Measure("Tokens", "per task", formatting.tokens),
}


class Spent(NamedTuple):
    measure: Measure
    amount: float
    # The share of the row's attempts that the amount rests on.
    known: float
    # Some of it comes from tokens and list prices.
    is_estimate: bool

    @property
    def is_comparable(self) -> bool:
        return self.known >= ENOUGH_KNOWN

    def __str__(self) -> str:
        rough = self.is_estimate or self.known < 1
        return ("\N{ALMOST EQUAL TO}" if rough else "") + self.measure.write(self.amount)

    @property
    def caveat(self) -> str:
        share = f"from {int(100 * self.known)}% of tasks" if self.known < 1 else ""
        return ", ".join(filter(None, ["estimate" if self.is_estimate else "", share]))


def spent(entry: Entry, key: str) -> Spent | None:
    effort, stored = entry.effort, COST if key == COST_PER_FINISHED else key
    if (amount := effort.get(stored)) is None:
        return None
    # Quoted figures do not say how many attempts they rest on.
    attempts = effort.get("attempts") or entry.counted.size * entry.runs
    known = effort.get("known_for", {}).get(stored, attempts) / attempts
    if key == COST_PER_FINISHED:
        if not entry.tasks_passed or known < ENOUGH_KNOWN:
            return None
        amount *= attempts / (entry.tasks_passed * entry.runs)
    return Spent(MEASURES[key], amount, known, stored == COST and "cost_estimated_for" in effort)


def comparable_amount(entry: Entry, key: str) -> float | None:
    found = spent(entry, key)
    return found.amount if found and found.is_comparable else None


def amount_of(entry: Entry, key: str) -> float | None:
    """The one source of these figures for the API and the exports, as `spent` is for pages."""
    found = spent(entry, key)
    return float(found.amount) if found else None


def known_measures(entries: list[Entry]) -> list[str]:
    """The keys of MEASURES for which some row has a figure."""
    stored: set[str] = set().union(*(entry.effort for entry in entries))
    return [key for key in MEASURES if (COST if key == COST_PER_FINISHED else key) in stored]


def caveats(entry: Entry) -> list[str]:
    """What an export says of a row's spending, since it has no place for a note under the table."""
    effort, found = entry.effort, []
    if "prices_as_of" in effort:
        found.append(f"cost estimated from tokens at the list prices of {effort['prices_as_of']}")
    for key, measure in MEASURES.items():
        known = effort.get("known_for", {}).get(key)
        if known and known < effort["attempts"]:
            basis = f"{known:,} of the {effort['attempts']:,} tasks handed in"
            found.append(f"{measure.name.lower()} from {basis}")
    return found


def estimate_note(entries: list[Entry]) -> str:
    """Explains the mark on a rough figure. Empty where these rows have none."""
    days = sorted({e.effort["prices_as_of"] for e in entries if "prices_as_of" in e.effort})
    if days:
        when = days[0] if len(days) == 1 else f"{days[0]} to {days[-1]}"
        return (
            "\N{ALMOST EQUAL TO} marks a mean over only the tasks that report the figure, or an "
            f"estimate from tokens at the list prices of {when} (genai-prices)."
        )
    efforts = (entry.effort for entry in entries)
    if any(n < e["attempts"] for e in efforts for n in e.get("known_for", {}).values()):
        return "\N{ALMOST EQUAL TO} marks a mean over only the tasks that report the figure."
    return ""
