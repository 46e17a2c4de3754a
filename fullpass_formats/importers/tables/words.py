"""The words in which tables say yes, no, nothing, and that something went wrong."""

import re

_YES = "true t yes y 1 1.0 1,0 pass passed resolved solved correct \u2713 \u2705"
_NO = "false f no n 0 0.0 0,0 fail failed unresolved unsolved incorrect \u2717 \u274c"
ANSWERS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
NO_VALUE = ("", "-", "\u2013", "\u2014", "na", "n/a", "nan", "null", "none")
# The agent ran out of its own time, which is a failure and no outage.
TIMED_OUT = ("timeout", "timed out", "timed_out", "agent_timeout")
TOTALS = ("total", "totals", "sum", "mean", "average", "overall")
PENDING = ("pending", "running", "queued", "in progress", "in_progress", "started")
_OUTAGE = re.compile(
    r"^(errored|crash(ed)?|invalid|cancell?ed)$|infra|outage|overloaded|rate.?limit|quota"
    r"|(api|connection|network|docker|sandbox|setup|install(ation)?|eval(uation)?|environment"
    r"|harness|server|authentication).?(error|fail)|service.?unavailable|\b(429|50[023]|529)\b"
)


def is_outage(status: str) -> bool:
    """`status` is in lower case."""
    return status in ("error", "exception") or describes_outage(status)


def describes_outage(error: str) -> bool:
    """For a column of error messages, most of which are those of failed tests."""
    return bool(_OUTAGE.search(error[:300])) and "assert" not in error[:300]
