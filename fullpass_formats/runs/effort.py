"""What a harness spent on one task, and whether that is more than the benchmark allows."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from fullpass_formats.benchmarks.tasks import Caps

# Far above any real figure, and low enough that sums and means stay exact and finite.
MAX_FIGURE = 10**12

Count = Annotated[int, Field(ge=0, le=MAX_FIGURE)]
Amount = Annotated[float, Field(ge=0, le=MAX_FIGURE, allow_inf_nan=False)]
ToolKind = Literal["execution", "inspection", "modification", "other"]


class Effort(BaseModel):
    """A figure that is not known is None, never zero."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    # "parsed" if every figure was read from a log, and "declared" if all rest on someone's word.
    source: Literal["parsed", "declared", "mixed"]
    # Of a mix, the figures that were declared.
    declared: tuple[str, ...] = ()
    # Whether a log was read, though it may not have given every figure.
    has_log: bool = False
    # The day on which the agent ran, in ISO 8601. Its tokens are priced as of then.
    day: str | None = None
    # Calls to the model by the main agent.
    turns: Count | None = None
    # Tokens. The four do not overlap.
    fresh_input: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    output: Count | None = None
    cost_usd: Amount | None = None
    seconds: Amount | None = None
    tool_calls: dict[ToolKind, Count] | None = None

    @property
    def tokens(self) -> int | None:
        """All input and output. A provider that has no cache reports no figures for one."""
        if self.fresh_input is None or self.output is None:
            return None
        return self.fresh_input + (self.cache_read or 0) + (self.cache_write or 0) + self.output

    @property
    def figures(self) -> dict[str, Any]:
        """Those that are known."""
        return self.model_dump(exclude={"source", "declared", "has_log", "day"}, exclude_none=True)


def over_cap(effort: Effort | None, caps: Caps) -> str | None:
    """Why the task scores zero, or None if no known figure is past its cap."""
    if effort is None:
        return None
    excesses = [
        f"{spent:,.13g} {unit} (the cap is {cap:,})"
        for spent, cap, unit in _against(effort, caps)
        if spent is not None and spent > cap
    ]
    if not excesses:
        return None
    return f"The harness took {' and '.join(excesses)}, so this task scores zero."


def caps_checked(effort: Effort | None, caps: Caps) -> bool:
    """Whether a log supports a figure for each cap. A bare declaration checks nothing."""
    logged = effort if effort and effort.has_log else Effort(source="declared")
    spending = _against(logged, caps)
    return all(spent is not None for spent, _, _ in spending)


def _against(effort: Effort, caps: Caps) -> list[tuple[float | None, int, str]]:
    pairs = ((effort.turns, caps.turns, "turns"), (effort.seconds, caps.seconds, "seconds"))
    return [(spent, cap, unit) for spent, cap, unit in pairs if cap is not None]
