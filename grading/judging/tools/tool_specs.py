"""The tools that the judge and the refuter are offered."""

from typing import Any

from grading.judging.answers import listed_schema
from grading.llm.messages import ToolSpec

SUBMIT = "submit_findings"


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _number(low: int, high: int, description: str) -> dict[str, Any]:
    return {"type": "integer", "minimum": low, "maximum": high, "description": description}


def _object(required: str, **properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": required.split(),
        "additionalProperties": False,
    }


def _shared_tools(*apps: str) -> list[ToolSpec]:
    app = {"type": "string", "enum": ["submitted", *apps], "description": "Default: submitted."}
    target = _text('A Playwright selector: CSS, text=Save or role=button[name="Save"].')
    path = _text("Relative to the app's top folder.")
    line = _number(1, 10**7, "The first line to show.")
    x, y = (_number(0, 4000, f"Pixels from the window's {edge}.") for edge in ("left", "top"))

    def tool(name: str, purpose: str, required: str = "", **fields: dict[str, Any]) -> ToolSpec:
        return ToolSpec(name, purpose, _object(required, **fields, app=app))

    return [
        tool("list_files", "List source files, with their sizes.", path=path),
        tool(
            "search",
            "Find lines of source that hold some text, in any case.",
            "text",
            text=_text("Plain text, not a pattern."),
            path=path,
        ),
        tool("read_file", "Read a source file.", "path", path=path, line=line),
        ToolSpec(
            "diff",
            "Show what the submission changed, in one file or in all.",
            _object("", path=path, line=line),
        ),
        tool("go", "Open a path of the app.", "path", path=_text("Such as / or /about?tab=2.")),
        tool("click", "Click an element, or the point x, y.", target=target, x=x, y=y),
        tool(
            "type",
            "Replace a field's value, or choose an option of a select by its label.",
            "target text",
            target=target,
            text=_text("The new value."),
        ),
        tool(
            "press",
            "Press a key, on an element or wherever the focus is.",
            "key",
            key=_text("Such as Enter, ArrowLeft or Shift+Tab."),
            target=target,
        ),
        tool("hover", "Move the pointer to an element, or to x, y.", target=target, x=x, y=y),
        tool("drag", "Drag one element onto another.", "target to", target=target, to=target),
        tool(
            "scroll",
            "Bring an element into view, turn the wheel, or both.",
            target=target,
            pixels=_number(-20_000, 20_000, "Down if positive."),
        ),
        tool(
            "resize",
            "Resize the window, which starts at 1280 by 800.",
            "width height",
            width=_number(240, 1920, "Pixels."),
            height=_number(240, 1920, "Pixels."),
        ),
        tool("reload", "Reload the page, keeping its storage."),
        tool("wait", "Let time pass.", "ms", ms=_number(1, 10_000, "Milliseconds.")),
        tool("snapshot", "Show the accessibility tree of the page or an element.", target=target),
        tool(
            "computed_style",
            "Show the box and computed style of the first few matching elements.",
            "target properties",
            target=target,
            properties={"type": "array", "items": _text("Such as font-size."), "maxItems": 30},
        ),
        tool("screenshot", "Picture the window."),
        tool(
            "frames",
            "Picture the window several times, to see motion, perhaps just after a click.",
            count=_number(2, 6, "Default: 4."),
            interval_ms=_number(20, 1500, "Default: 250."),
            click=target,
        ),
        ToolSpec("recall", "Show a saved observation.", _object("id", id=_text("Its id."))),
    ]


_EDIT = _object(
    "path old new",
    path=_text("A text file of the submitted app."),
    old=_text("Exact text, replaced wherever the file has it."),
    new=_text("What to put in its place."),
)
JUDGE_TOOLS = (
    *_shared_tools("starting"),
    ToolSpec(SUBMIT, "Give your final answer.", listed_schema(classify=True)),
)
REFUTER_TOOLS = (
    *_shared_tools("starting", "altered"),
    ToolSpec(
        "alter_data",
        "Make `altered` a fresh copy of the submitted app with other data, and build it.",
        _object(
            "",
            use_task_data={"type": "boolean", "description": "Lay the task's other data over it."},
            edits={"type": "array", "items": _EDIT, "maxItems": 10},
        ),
    ),
    ToolSpec(SUBMIT, "Give your final answer.", listed_schema(classify=False)),
)
