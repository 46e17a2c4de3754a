"""Try each model as grading would use it, so that a wrong setting costs no run."""

import io
import random
import re
import wave
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from PIL import Image as Pillow
from pydantic import BaseModel

from fullpass_formats.grades.results import Usage
from grading.doctor import Diagnosis
from grading.faults import PlatformFault
from grading.judging import answers
from grading.judging.attachments.recordings import Recording, transcribe
from grading.judging.tools.tool_specs import JUDGE_TOOLS, REFUTER_TOOLS
from grading.llm.clients import connect
from grading.llm.endpoint import Endpoint
from grading.llm.messages import (
    ContextOverflow,
    Image,
    Message,
    Part,
    Reply,
    ToolResult,
    ToolSpec,
    UserMessage,
)
from grading.sandbox.scratch import private_folder
from grading.settings.judge import JudgeOptions

_COLOURS = ("red", "green", "blue", "yellow", "black")
_SYSTEM = "You are checking that your connection works. Do just what is asked."
_QUESTION = "Say which one colour fills the page, in one English word."
_SCHEMA = {
    "type": "object",
    "properties": {"colour": {"type": "string"}},
    "required": ["colour"],
    "additionalProperties": False,
}


class _Colour(BaseModel):
    colour: str


class _Unfit(Exception):
    """The model answered, but not as a judge must. The arguments are the fault and its remedy."""


def check_models(options: JudgeOptions | None) -> Iterator[Diagnosis]:
    if options is None:
        yield Diagnosis("Judge", False, True, "None is named.", "Set FULLPASS_JUDGE_MODEL.")
        return
    yield _diagnosis("Judge", partial(_try_model, options.judge, options, JUDGE_TOOLS))
    if options.refuter != options.judge:
        yield _diagnosis("Refuter", partial(_try_model, options.refuter, options, REFUTER_TOOLS))
    if options.transcriber:
        yield _diagnosis("Transcriber", partial(_try_transcriber, options.transcriber))
    else:
        detail = "None is named, so attached speech is judged unheard unless it has a transcript."
        yield Diagnosis("Transcriber", False, False, detail, "Set FULLPASS_TRANSCRIBER_MODEL.")


def _diagnosis(name: str, attempt: Callable[[], str]) -> Diagnosis:
    try:
        return Diagnosis(name, True, True, attempt())
    except _Unfit as unfit:
        detail, remedy = unfit.args
    except PlatformFault as fault:
        detail = f"{fault} {fault.detail[:600]}".strip()
        remedy = f"Check the FULLPASS_{name.upper()}_* variables, and see docs/judging.md."
    except ContextOverflow as overflow:
        detail = f"It cannot read a first message of the usual length. {str(overflow)[:600]}"
        remedy = "Give the model a longer context, or lower FULLPASS_JUDGE_CONTEXT_CHARACTERS."
    return Diagnosis(name, False, True, detail, remedy)


def _try_model(endpoint: Endpoint, options: JudgeOptions, tools: Sequence[ToolSpec]) -> str:
    client, colour = connect(endpoint), random.choice(_COLOURS)
    page: list[Part] = [_picture(colour) if endpoint.sees_images else f"The page is {colour}."]
    # As long as real evidence, so that a server which cuts prompts is found out.
    filler = "This line only fills the prompt.\n" * (options.context_characters // 33)
    if options.mode == "evidence":
        messages: list[Message] = [UserMessage([filler, *page, f"{_QUESTION} Answer in JSON."])]
        replies = [_complete(client.ask(_SYSTEM, messages, schema=_SCHEMA))]
        _require_json(replies[0])
        did = "answered in JSON"
    else:
        messages = [UserMessage([filler, f"Call `screenshot` once. {_QUESTION}"])]
        first = _complete(client.ask(_SYSTEM, messages, tools=tools))
        if not first.tool_calls:
            raise _Unfit(
                f"{endpoint} called no tool, and said: {first.text[:200]!r}",
                "Turn tool calls on at the server, or set FULLPASS_JUDGE_MODE=evidence.",
            )
        messages += [first, *(ToolResult(call.id, page) for call in first.tool_calls)]
        replies = [first, _complete(client.ask(_SYSTEM, messages, tools=tools))]
        did = "called a tool"
    said = " ".join([replies[-1].text, *(call.arguments for call in replies[-1].tool_calls)])
    if colour not in re.findall("[a-z]+", said.lower()):
        raise _Unfit(
            f"{endpoint} {did}, but did not see that the page is {colour}. It said: {said[:200]!r}",
            "If the model cannot see, or its server drops pictures, set FULLPASS_JUDGE_IMAGES=0.",
        )
    tokens = sum((reply.usage for reply in replies), Usage()).total
    read = "a picture" if endpoint.sees_images else "a text"
    return f"{endpoint} {did} and read {read}, for {tokens:,} tokens."


def _complete(reply: Reply) -> Reply:
    if reply.ending == "cut_off":
        remedy = "Raise FULLPASS_JUDGE_OUTPUT_TOKENS, or lower FULLPASS_JUDGE_EFFORT."
        raise _Unfit("Its reply was cut off. Thinking counts towards the reply cap.", remedy)
    if reply.ending != "complete":
        raise _Unfit(f"Its reply was {reply.ending}.", "Try again, or choose another model.")
    return reply


def _require_json(reply: Reply) -> None:
    try:
        answers.parse(_Colour, reply.text)
    except answers.Rejected:
        remedy = "Use a server that enforces JSON schemas, or a model with tool calls."
        raise _Unfit(f"It did not answer in JSON: {reply.text[:200]!r}", remedy) from None


def _picture(colour: str) -> Image:
    png = io.BytesIO()
    Pillow.new("RGB", (256, 256), colour).save(png, "PNG")
    return Image(png.getvalue())


def _try_transcriber(endpoint: Endpoint) -> str:
    """Through ffmpeg, as a real recording goes."""
    with private_folder() as folder:
        with wave.open(str(file := Path(folder, "silence.wav")), "wb") as sound:
            sound.setparams((1, 2, 16_000, 0, "NONE", ""))
            sound.writeframes(bytes(32_000))
        transcribe(Recording(file.name, file, None), endpoint)
    return f"{endpoint.name} took a second of sound."
