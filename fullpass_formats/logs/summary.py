"""Add a log's events up: who wrote it, and what was spent."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from fullpass_formats.limits import DEFAULT_LIMITS, Limits
from fullpass_formats.logs.events import (
    LogEvent,
    LoggedToolCall,
    LoggedUsage,
    Message,
    Session,
    Spent,
    Totals,
    Turn,
)
from fullpass_formats.logs.flaws import Flaws
from fullpass_formats.logs.reader import read_events
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.effort import MAX_FIGURE, Effort, ToolKind

_TOKENS = ("fresh_input", "cache_read", "cache_write", "output")
_MODELS_REMEMBERED = 100
_SUB_AGENT_TOOLS = ("task", "agent", "spawn_agent")


class LogSummary:
    """Up to date after each event, so it can follow a harness that is still running."""

    def __init__(self) -> None:
        # The first value that the log gives for each fact.
        self.session = Session()
        self.turns = 0
        self.shows_work = False
        # The input tokens of its own calls. The harness's totals may count earlier turns' too.
        self.own_input = 0.0
        self.flaws = Flaws()
        self._models: Counter[str] = Counter()
        self._tools: Counter[ToolKind] = Counter()
        self._settled: dict[str, float] = {}
        self._since_totals: dict[str, float] = {}
        # What sub-agents spent since the last totals, which may or may not count it.
        self._beside_totals: dict[str, float] = {}
        self._clock: datetime | None = None
        self._started_sub_agents = False
        self._counts_sub_agents = False

    def add(self, event: LogEvent) -> None:
        self._advance_clock(event)
        self.shows_work |= not (isinstance(event, Session) or _is_prompt(event))
        match event:
            case Session():
                given = {key: fact for key, fact in vars(self.session).items() if fact}
                self.session = replace(event, **given)
            case Turn(delegated=False):
                self.turns = min(MAX_FIGURE, self.turns + event.calls)
                has_room = event.model in self._models or len(self._models) < _MODELS_REMEMBERED
                if event.model and has_room:
                    self._models[event.model] += 1
            case LoggedToolCall():
                self._tools[event.kind] += 1
                self._started_sub_agents |= event.name.casefold() in _SUB_AGENT_TOOLS
            case LoggedUsage():
                _add(self._since_totals if event.in_totals else self._beside_totals, event.spent)
                self._counts_sub_agents |= event.delegated
                self.own_input += input_of(event.spent)
            case Totals():
                self._settle(event)

    def _settle(self, totals: Totals) -> None:
        _add(self._settled, {**self._since_totals, **totals.spent})
        counted = totals.spent if totals.with_sub_agents else {}
        _add(self._settled, {k: n for k, n in self._beside_totals.items() if k not in counted})
        self._since_totals, self._beside_totals = {}, {}
        self._counts_sub_agents |= "output" in counted

    @property
    def omits_sub_agents(self) -> bool:
        """Whether sub-agents ran whose tokens the harness kept in other files."""
        return self._started_sub_agents and not self._counts_sub_agents

    @property
    def model(self) -> str:
        """The one that took most of the main agent's turns, and so not a helper."""
        return self._models.most_common(1)[0][0] if self._models else self.session.model

    @property
    def day(self) -> str | None:
        """That of the last event."""
        return self._clock.date().isoformat() if self._clock else None

    @property
    def effort(self) -> Effort:
        if self.session.partial:
            return Effort(source="parsed")
        spent = dict(self._settled)
        _add(spent, self._since_totals)
        _add(spent, self._beside_totals)
        spent = {key: figure for key, figure in spent.items() if figure <= MAX_FIGURE}
        # Harnesses write zeros where a provider reports no usage, or a model has no price.
        tokens = {key: int(spent[key]) for key in _TOKENS if key in spent}
        return Effort.model_validate(
            {
                "source": "parsed",
                "turns": self.turns or None,
                "cost_usd": round(spent.get("cost_usd", 0), 9) or None,
                "seconds": round(spent.get("seconds", 0), 3) or None,
                "tool_calls": dict(self._tools) or None,
            }
            | (tokens if any(tokens.values()) else {})
        )

    def _advance_clock(self, event: LogEvent) -> None:
        if event.time is None or (self._clock and event.time < self._clock):
            return
        # Waiting for the next prompt is not the harness's time.
        if self._clock and not _is_prompt(event):
            _add(self._since_totals, {"seconds": (event.time - self._clock).total_seconds()})
        self._clock = event.time


def summarise_log(path: Path, name: str, limits: Limits = DEFAULT_LIMITS) -> LogSummary:
    """`name` is what problems call the file."""
    summary = LogSummary()
    with path.open("rb") as log:
        for event in read_events(log, name, limits, summary.flaws):
            summary.add(event)
    if not summary.shows_work:
        message = "This log ends before the model's first reply. Save the whole of it."
        causes = summary.flaws.warnings(name)
        raise InvalidInput([Problem("unreadable_log", message, name), *causes])
    return summary


def input_of(spent: Spent) -> float:
    return sum(spent.get(key, 0) for key in _TOKENS if key != "output")


def _is_prompt(event: LogEvent) -> bool:
    return isinstance(event, Message) and event.role == "user" and not event.delegated


def _add(total: dict[str, float], spent: Spent) -> None:
    for key, figure in spent.items():
        total[key] = total.get(key, 0) + figure
