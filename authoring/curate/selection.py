"""Narrow queries down: duplicates, the five filters, then rank and the cap."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from authoring.curate.duplicates import find_originals
from authoring.curate.filters import filter_for, only_undoes
from authoring.curate.queries import DroppedQuery, Query
from authoring.curate.ranking import Rank, past_failure, rank_by_rules

MOST_PER_CONVERSATION = 3
LEAST_RANK = 2


@dataclass(frozen=True, slots=True)
class Ranked:
    query: Query
    rank: Rank


@dataclass(frozen=True)
class Selection:
    deduplicated: int
    filtered: int
    selected: list[Ranked]
    dropped: list[DroppedQuery]


Refine = Callable[[Sequence[Ranked]], Sequence[Ranked | DroppedQuery]]


def select(queries: Sequence[Query], refine: Refine | None = None) -> Selection:
    """`queries` come earliest first. `refine` sees those that pass the rules' filters."""
    originals = find_originals([query.text for query in queries])
    failures = _past_failures(queries, originals)
    retried = _after_retries(queries, originals)
    ranked, dropped = [], []
    for position, query in enumerate(queries):
        if (original := queries[originals[position]]) is not query:
            dropped.append(
                DroppedQuery(query, "duplicate", f"Of {original.log}, {original.place}.")
            )
        elif reason := filter_for(retried.get(position, query)):
            dropped.append(DroppedQuery(query, reason))
        else:
            ranked.append(Ranked(query, rank_by_rules(query.text, failures.get(position, 0))))
    if refine:
        refined = refine(ranked)
        ranked = [each for each in refined if isinstance(each, Ranked)]
        dropped += [each for each in refined if isinstance(each, DroppedQuery)]

    taken: Counter[str] = Counter()
    chosen = set()
    # The sort is stable, so the earlier of two equal ranks wins.
    for each in sorted(ranked, key=lambda each: -each.rank.total):
        if each.rank.total < LEAST_RANK:
            dropped.append(DroppedQuery(each.query, "low_rank", f"Rank {each.rank.total}."))
        elif taken[each.query.conversation] == MOST_PER_CONVERSATION:
            dropped.append(DroppedQuery(each.query, "conversation_cap", f"Rank {each.rank.total}."))
        else:
            taken[each.query.conversation] += 1
            chosen.add(each.query)
    selected = [each for each in ranked if each.query in chosen]
    return Selection(len(set(originals)), len(ranked), selected, dropped)


def _after_retries(queries: Sequence[Query], originals: Sequence[int]) -> dict[int, Query]:
    """By position, each query that its conversation repeated, with the best of the outcomes."""
    retries: dict[int, list[Query]] = defaultdict(list)
    for position, (query, original) in enumerate(zip(queries, originals, strict=True)):
        # A failure in another conversation concerned another app, so it is not counted.
        if position != original and query.conversation == queries[original].conversation:
            retries[original].append(query)
    return {at: _with_best_outcome(queries[at], later) for at, later in retries.items()}


def _with_best_outcome(first: Query, retries: Sequence[Query]) -> Query:
    tries = [first, *retries]
    unblocked = [each for each in tries if not each.blocked]
    edited: bool | None = any(each.edited for each in tries)
    if not edited and any(each.edited is None for each in unblocked):
        edited = None
    return replace(first, edited=edited, blocked=not unblocked)


def _past_failures(queries: Sequence[Query], originals: Sequence[int]) -> dict[int, int]:
    """By the position of the query that stays, which inherits its duplicates' failures."""
    asked: set[tuple[str, int]] = set()
    rewordings: Counter[int] = Counter()
    rolled_back: set[int] = set()
    last_edit: dict[str, int] = {}
    for query, original in zip(queries, originals, strict=True):
        # Only a repeat within one conversation suggests that the request failed.
        if (query.conversation, original) in asked:
            rewordings[original] += 1
        asked.add((query.conversation, original))
        if query.rollback:
            rolled_back.add(original)
        if only_undoes(query.text):
            if query.conversation in last_edit:
                rolled_back.add(last_edit[query.conversation])
        elif query.edited or filter_for(query) is None:
            last_edit[query.conversation] = original
    return {
        at: past_failure(rewordings[at], at in rolled_back) for at in {*rewordings, *rolled_back}
    }
