"""Talk with a model until it gives an answer that passes the audit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from fullpass_formats.grades.results import Usage
from grading.faults import ContentFiltered, RequestRefused, UnreadableReply
from grading.judging.answers import Rejected
from grading.judging.prompts import NOTES
from grading.judging.tools.tool_specs import SUBMIT
from grading.llm.messages import (
    Client,
    ContextOverflow,
    Image,
    Message,
    Part,
    Reply,
    ToolCall,
    ToolResult,
    ToolSpec,
    UserMessage,
)

T = TypeVar("T")

MAX_ANSWERS = 3
_MAX_CALLS_PER_STEP = 12
_MAX_TOOL_IMAGES = 30
_LEAST_CHARACTERS = 1000


@dataclass
class Conversation:
    client: Client
    system: str
    # The first message, with no more than so many characters of evidence.
    opening: Callable[[int], Sequence[Part]]
    characters: int
    # Called before each model call, and after each that was answered.
    on_asking: Callable[[], None]
    on_usage: Callable[[Usage], None]
    # Called with each final answer, and whether it was accepted.
    on_answer: Callable[[bool], None]
    _history: list[Message] = field(default_factory=list, init=False)
    _rejections: list[str] = field(default_factory=list, init=False)

    def by_schema(self, schema: dict[str, Any], accept: Callable[[str], T]) -> T:
        while True:
            reply = self._ask(schema=schema)
            try:
                _require_complete(reply)
                return self._accepted(accept(reply.text))
            except Rejected as rejection:
                self._start_over(reply, rejection)

    def with_tools(
        self,
        tools: Sequence[ToolSpec],
        run: Callable[[ToolCall], ToolResult],
        steps: int,
        accept: Callable[[str], T],
    ) -> T:
        while True:
            reply = self._ask(tools=tools)
            steps -= 1
            try:
                _require_complete(reply)
                if not reply.tool_calls:
                    raise Rejected(NOTES["no_call"])
                if steps <= 0 and all(call.name != SUBMIT for call in reply.tool_calls):
                    raise Rejected(NOTES["last_step"])
            except Rejected as rejection:
                self._start_over(reply, rejection)
                continue
            self._history.append(reply)
            for position, call in enumerate(reply.tool_calls):
                if call.name == SUBMIT:
                    try:
                        return self._accepted(accept(_sole_answer(call, reply)))
                    except Rejected as rejection:
                        result = ToolResult(call.id, [self._reject(rejection)], is_error=True)
                elif steps <= 0 or position >= _MAX_CALLS_PER_STEP:
                    result = ToolResult(call.id, ["Not run: too many calls."], is_error=True)
                else:
                    result = run(call)
                self._history.append(result)
            if steps == 1:
                self._history.append(UserMessage([NOTES["last_step"]]))

    def _ask(self, tools: Sequence[ToolSpec] = (), schema: dict[str, Any] | None = None) -> Reply:
        # Providers cap the pictures in a request, whatever room is left.
        while self._tool_images() > _MAX_TOOL_IMAGES:
            self._shed(self._results())
        while True:
            messages = [UserMessage(self.opening(self.characters)), *self._history]
            self.on_asking()
            try:
                reply = self.client.ask(self.system, messages, tools=tools, schema=schema)
            except ContextOverflow as overflow:
                if overflow.usage:
                    self.on_usage(overflow.usage)
                if not self._make_room():
                    message = "The judge's context window is too small for this task."
                    raise RequestRefused(message, str(overflow)) from None
            except ContentFiltered:
                # Shedding would let an app hide a page from the judge, by tripping the filter.
                raise
            except RequestRefused:
                # There may be too many pictures or words for this server, and a refusal is free.
                if not self._shed(self._results()[:-1]):
                    raise
            else:
                self.on_usage(reply.usage)
                return reply

    def _make_room(self) -> bool:
        """What the model has read goes first. Without its newest result it would judge blind."""
        replies = (p for p, message in enumerate(self._history) if isinstance(message, Reply))
        last_reply, results = max(replies, default=0), self._results()
        read = [(position, result) for position, result in results if position < last_reply]
        return self._shed(read) or self._shorten_opening() or self._shed(results[:-1])

    def _tool_images(self) -> int:
        results = (message for message in self._history if isinstance(message, ToolResult))
        return sum(isinstance(part, Image) for result in results for part in result.parts)

    def _results(self) -> list[tuple[int, ToolResult]]:
        """The tool results that have not been shed, each with its place in the history."""
        return [
            (position, message)
            for position, message in enumerate(self._history)
            if isinstance(message, ToolResult) and message.parts != [NOTES["shed"]]
        ]

    def _shed(self, results: Sequence[tuple[int, ToolResult]]) -> bool:
        """Empty the older half of these. False if there are none."""
        for position, message in results[: (len(results) + 1) // 2]:
            self._history[position] = replace(message, parts=[NOTES["shed"]])
        if results:
            self._drop_signed_thinking()
        return bool(results)

    def _shorten_opening(self) -> bool:
        """False if it is as short as it gets."""
        if self.characters <= _LEAST_CHARACTERS:
            return False
        self.characters = max(_LEAST_CHARACTERS, self.characters // 2)
        self._drop_signed_thinking()
        return True

    def _drop_signed_thinking(self) -> None:
        """Its signature covers the messages before it, which have just been changed."""
        self._history = [
            replace(message, native=None)
            if isinstance(message, Reply) and message.signed
            else message
            for message in self._history
        ]

    def _accepted(self, answer: T) -> T:
        self.on_answer(True)
        return answer

    def _reject(self, rejection: Rejected) -> str:
        self.on_answer(False)
        self._rejections.append(str(rejection))
        if len(self._rejections) >= MAX_ANSWERS:
            if set(self._rejections) == {NOTES["refused"]}:
                raise ContentFiltered(f"The judge refused this task {MAX_ANSWERS} times.")
            message = f"The judge gave no usable answer in {MAX_ANSWERS} tries."
            raise UnreadableReply(message, "\n".join(self._rejections))
        return NOTES["rejected"].format(why=rejection)

    def _start_over(self, reply: Reply, rejection: Rejected) -> None:
        # Its tool calls are left out, as each would need a result, and may be half written.
        text = reply.text[: self.characters // 4].strip() or "(No answer.)"
        said = Reply(text, native=None if reply.signed else reply.native)
        self._history += [said, UserMessage([self._reject(rejection)])]


def _require_complete(reply: Reply) -> None:
    if reply.ending == "malformed":
        raise Rejected("The reply did not fit the schema.")
    if reply.ending != "complete":
        raise Rejected(NOTES[reply.ending])


def _sole_answer(call: ToolCall, reply: Reply) -> str:
    # Otherwise the model could guess ids, and cite observations that it has not seen.
    if len(reply.tool_calls) > 1:
        raise Rejected(f"Call `{SUBMIT}` once, and by itself.")
    return call.arguments
