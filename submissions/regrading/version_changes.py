"""Whether two versions of a benchmark ask the same of a run, and differ only in its grading."""

from typing import cast

from django.core.cache import cache

from leaderboard.benchmarks.case_files import given_to_agent
from leaderboard.caching.revisions import CACHE_SECONDS
from leaderboard.models import BenchmarkVersion


def other_question(old: BenchmarkVersion, new: BenchmarkVersion) -> str:
    """What `new` has that a run of `old` did not answer, in a few words. Empty if nothing."""
    # Versions are frozen, and comparing them reads two trees for each task that changed.
    key = f"other-question:{old.digest}:{new.digest}"
    return cast(str, cache.get_or_set(key, lambda: _compare(old, new), CACHE_SECONDS))


def _compare(old: BenchmarkVersion, new: BenchmarkVersion) -> str:
    if {old.contents, new.contents} != {BenchmarkVersion.Contents.APPS}:
        return "no starting apps in common with it"
    before, after = ({task.key: task for task in each.tasks.all()} for each in (old, new))
    if keys := sorted(before.keys() ^ after.keys()):
        return f"other tasks ({keys[0]} was {'added' if keys[0] in after else 'removed'})"
    for key, task in before.items():
        if task.request != after[key].request:
            return f"another request in task {key}"
        if task.tree != after[key].tree and given_to_agent(task) != given_to_agent(after[key]):
            return f"another starting app in task {key}"
    return ""
