"""A comparison of result files, for a terminal, a script or a pull request."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any
from urllib.parse import quote

from fullpass_formats.control_characters import one_line
from fullpass_formats.importers.importer import some_of
from fullpass_formats.importers.shapes import TaskReport
from leaderboard.analysis.result_files import FileComparison, Side, covered
from leaderboard.exports.tables import markdown_text
from leaderboard.formatting import counted, p_text, percent
from leaderboard.statistics.paired import Difference

THESE_TASKS = "Did it get worse on these tasks?"
OTHER_TASKS = "Would it be worse on other tasks like them?"
_METRICS = {"full_pass": "Full-task completion", "strict": "Criterion coverage"}
_TASKS_NAMED = 10
# GitHub refuses a comment of over 65,536 characters.
_TASKS_LISTED = 30
# A task's page on a site, which the API's results give as their place.
_TASK_PAGE = re.compile(r"(https?://\S+?/assessments/)([0-9a-f-]{36})(/tasks/\S+)")


def answer(found: FileComparison) -> str:
    """What the gate found."""
    gate = found.gate
    if any(drop.is_measurable for drop in gate.drops.values()):
        return "NEW is measurably worse than BASE."
    if gate.fails:
        return f"NEW is lower than BASE by more than the {gate.max_drop:g} points allowed."
    if found.rests_on_errors:
        return "An outage cannot be told from a regression. Run the errored tasks again."
    remedy = "Add tasks or repeats, or set a limit with --max-drop."
    if gate.is_too_small:
        return f"There are too few results for the gate ever to fail. {remedy}"
    if not gate.could_fail:
        return f"Not measurably, but BASE finishes too few for any NEW to fail. {remedy}"
    return "Not measurably."


def _on_these_tasks(found: FileComparison) -> Iterator[str]:
    for metric, drop in found.gate.drops.items():
        verdict = "measurably worse" if drop.is_measurable else "not measurably worse"
        too_far = ", and past --max-drop" if found.gate.is_too_far(drop) else ""
        yield (
            f"{_METRICS[metric]}: {0 - drop.points:+.2f} points, {verdict} (one-sided "
            f"{p_text(drop.p_value)}; it fails under {drop.limit:.2g}){too_far}."
        )
    if found.base.errored_tasks or found.new.errored_tasks:
        yield "Attempts that errored are left out here. They count as zero in the other figures."


def _on_other_tasks(found: FileComparison) -> Iterator[str]:
    for metric, name in _METRICS.items():
        gap = found.gaps.get(metric)
        yield f"{name}: {_finding(gap) if gap else 'not reported by both.'}"


def _finding(gap: Difference) -> str:
    verdict = "no measurable difference"
    if gap.is_real:
        verdict = f"NEW is measurably {'better' if gap.difference > 0 else 'worse'}"
    low, high = gap.interval
    test = "exact McNemar" if gap.test == "mcnemar" else "sign-flip test"
    return (
        f"{verdict}. {gap.difference:+.2f} points (95% interval {low:+.2f} to {high:+.2f}); "
        f"{gap.a_only} won, {gap.b_only} lost; {test} p = {gap.p_value:.3g}."
    )


def as_text(found: FileComparison) -> str:
    lines = [f"{counted(len(found.tasks), 'task')}."]
    for name, side in (("BASE", found.base), ("NEW", found.new)):
        runs = f"mean of {side.runs} runs" if side.runs > 1 else ""
        completion, strict = map(side.score, _METRICS)
        coverage = "not reported" if strict is None else f"{strict:.2f}%"
        about = one_line(", ".join(filter(None, (side.format, str(side.claim), runs))))
        lines.append(f"{name:4}  completion {completion:.2f}%, coverage {coverage} ({about})")
    lines += ["", f"{THESE_TASKS} {answer(found)}"]
    lines += [f"  {line}" for line in _on_these_tasks(found)]
    lines += [OTHER_TASKS, *(f"  {line}" for line in _on_other_tasks(found))]
    for name, sign in (("Won", 1), ("Lost", -1)):
        if tasks := found.tasks_that(sign):
            lines.append(f"{name}: {one_line(some_of(tasks, _TASKS_NAMED))}")
    return "\n".join(lines)


def as_json(found: FileComparison) -> str:
    def side(one: Side) -> dict[str, Any]:
        return {
            "format": one.format,
            "agent": str(one.claim) or None,
            "runs": one.runs,
            **{metric: one.score(metric) for metric in _METRICS},
            "errored_tasks": one.errored_tasks,
        }

    def gap(one: Difference | None) -> dict[str, Any] | None:
        names = {"a_only": "won", "b_only": "lost"}
        return {names.get(key, key): value for key, value in asdict(one).items()} if one else None

    drops = {
        metric: asdict(drop) | {"is_measurable": drop.is_measurable}
        for metric, drop in found.gate.drops.items()
    }
    report = {
        "tasks": len(found.tasks),
        "base": side(found.base),
        "new": side(found.new),
        **{metric: gap(found.gaps.get(metric)) for metric in _METRICS},
        "drops": dict.fromkeys(_METRICS) | drops,
        "regression": found.gate.fails,
        "could_fail": found.gate.could_fail,
        "rests_on_errors": found.rests_on_errors,
        "won": sorted(found.tasks_that(1)),
        "lost": sorted(found.tasks_that(-1)),
        "warnings": [warning.as_json() for warning in found.warnings],
    }
    return json.dumps(report, indent=2)


def as_markdown(found: FileComparison, link: str = "") -> str:
    """`link` is an address with {task} in it. Results from a site's API bring their own."""
    undecided = found.rests_on_errors or found.gate.is_too_small
    title = (
        "Regression" if found.gate.fails else "Undecided" if undecided else "No regression found"
    )
    lines = [
        f"## {title} on {counted(len(found.tasks), 'task')}",
        "",
        "| | Model and harness | Runs | Full-task completion | Criterion coverage |",
        "|---|---|--:|--:|--:|",
    ]
    for name, side in (("BASE", found.base), ("NEW", found.new)):
        agent = _code(str(side.claim)) if str(side.claim) else "not named"
        scores = " | ".join(percent(side.score(metric)) for metric in _METRICS)
        lines.append(f"| {name} | {agent} | {side.runs} | {scores} |")
    lost = found.changed(-1)
    thinner = found.changed(-1, "strict") if "strict" in found.gaps else []
    sections = {
        f"**{THESE_TASKS}** {answer(found)}": list(_on_these_tasks(found)),
        f"**{OTHER_TASKS}**": list(_on_other_tasks(found)),
        "### Lost": _listed(found, lost, link),
        "### Fewer criteria met": _listed(found, sorted({*thinner} - {*lost}), link),
        "### Won": _listed(found, found.changed(1), link),
        "### Warnings": [_code(str(warning)) for warning in found.warnings[:_TASKS_NAMED]],
    }
    for heading, items in sections.items():
        lines += ["", heading, "", *(f"- {item}" for item in items)] if items else []
    return "\n".join(lines)


def _listed(found: FileComparison, places: list[int], link: str) -> list[str]:
    def result(side: Side, at: int) -> str:
        finished = f"{sum(report.full_pass for report in side.reports[at])} of {side.runs}"
        has_coverage = "strict" in found.gaps
        return f"{finished} ({side.shares['strict'][at]:.0%} met)" if has_coverage else finished

    items = []
    for at in places[:_TASKS_LISTED]:
        name, url = _code(found.tasks[at]), _address(found, at, link)
        change = f"runs finished went from {result(found.base, at)} to {result(found.new, at)}"
        items.append(f"{f'[{name}]({url})' if url else name}: {change}")
    more = len(places) - len(items)
    return [*items, f"and {more:,} more"] if more else items


def _address(found: FileComparison, at: int, link: str) -> str:
    """With no `link`, the site's page of the two attempts that differ most, if there is one."""
    address = link.replace("{task}", quote(found.tasks[at]))
    sides = found.base.reports[at], found.new.reports[at]
    pairs = [(base, new) for base in sides[0] for new in sides[1]]
    base, new = (_TASK_PAGE.fullmatch(each.place) for each in max(pairs, key=_distance))
    if not link and base and new and base[1] == new[1]:
        address = f"{base[1]}{base[2]}/beside/{new[2]}{new[3]}"
    elif not link and (page := new or base):
        address = page[0]
    return quote(address, safe=":/?#@&=+,;%")


def _distance(pair: tuple[TaskReport, TaskReport]) -> tuple[bool, float]:
    base, new = pair
    return base.full_pass != new.full_pass, abs(covered(base) - covered(new))


def _code(text: str) -> str:
    """GitHub finds mentions and issue numbers even in escaped text, but never in code."""
    return f"<code>{markdown_text(text[:200])}</code>"
