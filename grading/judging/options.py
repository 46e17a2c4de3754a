"""The judge and the refuter that an operator has chosen."""

from dataclasses import dataclass
from typing import Literal

from grading.llm.endpoint import Endpoint


@dataclass(frozen=True)
class JudgeOptions:
    judge: Endpoint
    refuter: Endpoint
    # "evidence" is for models without tool calls.
    mode: Literal["agent", "evidence"] = "agent"
    # Model calls in one stage of one task.
    max_steps: int = 40
    # How much text evidence opens a conversation. One tool result gets a quarter of it.
    context_characters: int = 48_000
    # For one run, over all its tasks, stages and retries.
    budget_tokens: int = 200_000_000
    # Turns the speech in attached audio and video into text for the judge.
    transcriber: Endpoint | None = None
    # The folder in which its transcripts are kept. Empty keeps none.
    transcript_cache: str = ""
