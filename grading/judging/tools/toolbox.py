"""Carry out a model's tool calls, and save each result as an observation."""

import json
from collections.abc import Sequence

from jsonschema import Draft202012Validator  # type: ignore[import-untyped]

from fullpass_formats.grades.results import ObservationKind
from grading.evidence import printable
from grading.faults import SubmissionFault
from grading.judging.audit import App, Fact
from grading.judging.case import Case
from grading.judging.injection import flag, passages
from grading.judging.tools.page_tools import Arguments, Tab
from grading.judging.tools.source_tools import AppSource, ToolError, page_of
from grading.llm.messages import Part, ToolCall, ToolResult, ToolSpec
from grading.sites.site import Site

_MAX_REBUILDS = 3
_MAX_EDITED_CHARACTERS = 8 * 2**20


class Toolbox:
    """One model's tools, for one stage. Its observations are `<prefix>-1`, `<prefix>-2` and on."""

    def __init__(
        self, case: Case, prefix: str, tools: Sequence[ToolSpec], characters: int, sees_images: bool
    ) -> None:
        self._case, self._prefix = case, prefix
        self._characters, self._sees_images = characters, sees_images
        self._schemas = {tool.name: tool.parameters for tool in tools}
        self._sources = {
            "submitted": AppSource(case.app),
            "starting": AppSource(case.task.starting_app),
        }
        self._tabs: dict[App, Tab] = {}
        self._saved = self._rebuilds = 0

    def run(self, call: ToolCall) -> ToolResult:
        try:
            arguments = self._arguments(call)
        except ToolError as error:
            return ToolResult(call.id, [str(error)], is_error=True)
        caption = printable(f"{call.name} {json.dumps(arguments, ensure_ascii=False)}", 300)
        try:
            names, failed = self._dispatch(call.name, arguments, caption), False
        except ToolError as error:
            # A control that cannot be clicked is evidence of a fault, and never of credit.
            fact = Fact(arguments.get("app", "submitted"), "page")
            is_page = call.name not in (*_SOURCE_TOOLS, "alter_data", "recall")
            name = self._save("actions", caption, f"Failed: {error}", fact if is_page else None)
            names, failed = [name], True
        parts: list[Part] = []
        for name in names:
            parts += self._case.show(name, self._characters, self._sees_images)
        return ToolResult(call.id, parts, is_error=failed)

    def close(self) -> None:
        for tab in self._tabs.values():
            tab.close()

    def _arguments(self, call: ToolCall) -> Arguments:
        if call.name not in self._schemas:
            raise ToolError("There is no such tool.")
        try:
            given = json.loads(call.arguments or "{}")
            json.dumps(given, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            raise ToolError("The arguments are not valid JSON.") from None
        if not isinstance(given, dict):
            raise ToolError("The arguments must be an object.")
        # Some models fill every field that they do not need with null or nothing.
        arguments = {k: v for k, v in given.items() if v is not None and (v != "" or k == "text")}
        for error in Draft202012Validator(self._schemas[call.name]).iter_errors(arguments):
            raise ToolError(f"{error.json_path}: {error.message:.300}")
        return arguments

    def _dispatch(self, name: str, arguments: Arguments, caption: str) -> list[str]:
        app: App = arguments.get("app", "submitted")
        if name == "recall":
            if arguments["id"] not in self._case.facts:
                raise ToolError("There is no such observation.")
            return [arguments["id"]]
        if name == "alter_data":
            return [self._alter(arguments, caption)]
        if app not in self._sources:
            raise ToolError("There is no altered app until `alter_data` has built one.")
        if name in _SOURCE_TOOLS:
            text = self._read(name, self._sources[app], arguments)
            kind: ObservationKind = "diff" if name == "diff" else "text"
            return [self._save(kind, caption, text, Fact(app, "source"))]
        seen = self._tab(app).run(name, arguments)
        if app == "submitted":
            flag(self._case.grade.addresses_judge, "Page", passages(seen.text))
        # A screenshot's accompanying text must not count as visual evidence.
        fact = Fact(app, "page" if seen.shows == "picture" else seen.shows, seen.rendered)
        names = [
            self._save("screenshot", caption, image, Fact(app, "picture", seen.rendered))
            for image in seen.images
        ]
        kind = "actions" if seen.shows == "action" else "text"
        return [*names, self._save(kind, caption, seen.text, fact)]

    def _read(self, name: str, source: AppSource, arguments: Arguments) -> str:
        path = arguments.get("path", "")
        if name == "list_files":
            return source.listing(path)
        if name == "search":
            return source.search(arguments["text"], path)
        if name == "read_file":
            text = source.text(path)
        elif path:
            text = source.diff_from(self._sources["starting"], path)
        else:
            text = self._case.evidence.text("diff")
        return page_of(text, arguments.get("line", 1), self._characters)

    def _tab(self, app: App) -> Tab:
        if app not in self._tabs:
            site = self._case.site() if app == "submitted" else self._case.starting_site()
            if site is None:
                raise ToolError("The starting app does not build. Its source can still be read.")
            self._tabs[app] = Tab(self._case.chromium, site)
        return self._tabs[app]

    def _alter(self, arguments: Arguments, caption: str) -> str:
        case, edits = self._case, arguments.get("edits", [])
        flipping = arguments.get("use_task_data", False)
        if flipping and not case.task.flip.is_dir():
            raise ToolError("This task has no other data. Give edits.")
        if not (flipping or edits):
            raise ToolError("Give edits, or use the task's data.")
        if self._rebuilds >= _MAX_REBUILDS:
            raise ToolError(f"Only {_MAX_REBUILDS} rebuilds are allowed.")
        log = [json.dumps(arguments, indent=1, ensure_ascii=False)]
        try:
            copy = case.builder.with_overlay(case.app, case.task.flip if flipping else case.app)
            source = AppSource(copy)
            for edit in edits:
                _edit(source, **edit)
            self._rebuilds += 1
            self._forget_altered()
            site = case.builder.site(copy, log.append)
        except SubmissionFault as fault:
            # The task's own data is trusted. A model's edits may themselves break the app.
            fact = None if edits else Fact("altered", "source")
            return self._save("build_log", caption, f"{fault}\n{_tail(log)}", fact)
        self._open_altered(source, site)
        return self._save("build_log", caption, f"Built as `altered`.\n{_tail(log)}", None)

    def _forget_altered(self) -> None:
        self._sources.pop("altered", None)
        if tab := self._tabs.pop("altered", None):
            tab.close()

    def _open_altered(self, source: AppSource, site: Site) -> None:
        self._sources["altered"] = source
        self._tabs["altered"] = Tab(self._case.chromium, site)

    def _save(
        self, kind: ObservationKind, caption: str, content: str | bytes, fact: Fact | None
    ) -> str:
        self._saved += 1
        name = self._case.evidence.save(f"{self._prefix}-{self._saved}", kind, caption, content)
        self._case.facts[name] = fact
        return name


_SOURCE_TOOLS = ("list_files", "search", "read_file", "diff")


def _edit(source: AppSource, path: str, old: str, new: str) -> None:
    text = source.text(path)
    if not old or old not in text:
        raise ToolError("A file does not hold the text to replace, so nothing was changed.")
    if text.count(old) * len(new) > _MAX_EDITED_CHARACTERS:
        raise ToolError("An edit would make its file too large, so nothing was changed.")
    source.file(path).write_text(text.replace(old, new), encoding="utf-8")


def _tail(log: list[str]) -> str:
    edits, *output = log
    return "\n".join([edits, "\n".join(output)[-4000:]])
