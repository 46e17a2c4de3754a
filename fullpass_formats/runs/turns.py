"""Follow-up turns: what the agent was told between them, and what they came to.

A turn here is one message and the agent's work on it. `Effort.turns` counts calls to the model.
"""

from enum import StrEnum

MOST_FOLLOW_UPS = 10


class Feedback(StrEnum):
    """What a follow-up message says."""

    FAILURES = "failures"
    COUNT = "count"
    SCRIPTED = "scripted"
    UNSTATED = "unstated"

    @property
    def in_words(self) -> str:
        """It follows the word "follow-ups"."""
        return {
            Feedback.FAILURES: "that name what failed",
            Feedback.COUNT: "that say only how many criteria are unmet",
            Feedback.SCRIPTED: "that the benchmark scripts",
            Feedback.UNSTATED: "whose feedback is not stated",
        }[self]
