"""How each row's rank moves from one track to the next."""

import textwrap
from collections.abc import Mapping, Sequence

from leaderboard.boards.ranking import rank
from leaderboard.boards.rows import RankedRow
from leaderboard.charts.figure import (
    COMPLETION,
    COVERAGE,
    STRONG_RULE,
    Chart,
    ChartTable,
    Plot,
    Spec,
    axis,
    line,
    points,
    sentences,
    shown_note,
    tagged_layout,
)
from leaderboard.charts.labels import Subject, plain, point_names, shared_harness_note, shorten
from leaderboard.exports.wording import METRIC_NAMES
from leaderboard.models import Entry, TaskSet
from leaderboard.results.entries import RowIdentity

ID, TITLE = "ranks", "Rank from track to track"
MAX_TRACKS = 4
LARGE_SHIFT = 2
MAX_TICKS = 21


def ranks_by_track(
    entries: Sequence[Entry], tracks: Sequence[Sequence[Entry]], metric: str
) -> dict[int, list[RankedRow]]:
    """By position in `entries`, its row in each track. Left out are those unranked in any."""
    ranked = [
        {RowIdentity.of_entry(row.entry): row for row in rank(track, metric) if row.rank}
        for track in tracks
    ]
    return {
        position: [track[identity] for track in ranked]
        for position, identity in enumerate(map(RowIdentity.of_entry, entries))
        if all(identity in track for track in ranked)
    }


def rank_shift_chart(
    entries: Sequence[Entry], by_track: Mapping[TaskSet, Sequence[Entry]], metric: str
) -> Chart | None:
    tracks = list(by_track)[:MAX_TRACKS]
    drawn = ranks_by_track(entries, [by_track[track] for track in tracks], metric)
    if len(tracks) < 2 or len(drawn) < 2:
        return None

    subjects = [Subject.of(entries[position]) for position in drawn]
    names = dict(zip(drawn, point_names(subjects), strict=True))
    traces, lines, tags = [], [], []
    columns = range(len(tracks))
    for position, rows in drawn.items():
        places, hovers = [row.rank or 0 for row in rows], []
        for track, row in zip(tracks, rows, strict=True):
            subject, span = Subject.of(row.entry), _span(row)
            lines.append((subject, [track.name, str(row.rank), span]))
            hovers.append(subject.hover(track.name, f"Rank {row.rank}, range: {span}"))
        moves = max(places) - min(places) >= LARGE_SHIFT
        colour = (COMPLETION if metric == "full_pass" else COVERAGE) if moves else STRONG_RULE
        traces += [
            line(columns, places, color=colour, width=2.5 if moves else 1.25),
            points(columns, places, hovers, color=colour),
        ]
        tags += [(x, places[x], names[position]) for x in (columns[0], columns[-1])]
    last = max(row.rank or 0 for rows in drawn.values() for row in rows)
    ticks = list(range(1, last + 1, 1 + last // MAX_TICKS))
    layout = tagged_layout(
        _track_axis(tracks), axis(last + 0.6, 0.4, tickvals=ticks, showgrid=False), tags
    )
    layout["meta"]["outwards"] = True
    layout["margin"] |= {"l": 26, "r": 0}
    return Chart(
        ID,
        TITLE,
        sentences(
            f"Ranked by {METRIC_NAMES[metric]} within each track. Equal scores share a rank.",
            shared_harness_note(subjects),
            "A move can be chance: the table gives each rank's range.",
            shown_note(len(drawn), len(entries), "those ranked in every track"),
            f"Only the first {MAX_TRACKS} tracks are drawn." if len(by_track) > MAX_TRACKS else "",
        ),
        [Plot(ID, max(280, 100 + 34 * len(drawn)), traces, layout)],
        ChartTable(["Track", "Rank", "Range"], lines),
        legend=[
            (
                f"{'completion' if metric == 'full_pass' else 'coverage'} stroke",
                f"Moves {LARGE_SHIFT} places or more",
            ),
            ("other stroke", "Moves less"),
        ],
    )


def _span(row: RankedRow) -> str:
    return "\N{EN DASH}".join(map(str, dict.fromkeys(row.rank_range or []))) or "not known"


def _track_axis(tracks: Sequence[TaskSet]) -> Spec:
    room = 22 // len(tracks)
    names = [
        "<br>".join(
            plain(shorten(part, room))
            for part in textwrap.wrap(track.name, room, max_lines=2, placeholder="…")
        )
        for track in tracks
    ]
    # Each side has over a third of the width, for the names.
    beside = 1.8 * (len(tracks) - 1)
    return axis(
        -beside, len(tracks) - 1 + beside, tickvals=list(range(len(tracks))), ticktext=names
    )
