"""Sort tool calls into kinds by the tool's name."""

import re
from typing import Any

from fullpass_formats.logs import values
from fullpass_formats.logs.events import LoggedToolCall
from fullpass_formats.runs.effort import ToolKind

# In lower case, and with letters only.
_NAMES: dict[ToolKind, str] = {
    "execution": """bash bashcommand bashoutput commandexecution exec execcommand executebash
        executeipythoncell killshell localshell powershell runshellcommand shell shellcommand
        terminal writestdin""",
    "inspection": """codesearch glob googlewebsearch grep grepfiles grepsearch list listdir
        listdirectory ls lsp notebookread read readfile readmanyfiles searchfilecontent semsearch
        view viewimage webfetch websearch""",
    "modification": """applypatch delete edit editfile filechange fileeditor multiedit notebookedit
        patch replace strreplacebasededittool strreplaceeditor write writefile""",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}


def tool_call(call_id: Any, tool: Any, arguments: Any) -> LoggedToolCall:
    name = values.name(tool)
    if isinstance(arguments, str):
        arguments = values.record(values.parsed(arguments)) or {"input": arguments}
    given = {values.name(k): values.as_text(v) for k, v in values.record(arguments).items()}
    kind = _KINDS.get(re.sub("[^a-z]", "", name.lower()), "other")
    # Some editors are also their harness's file viewer.
    if kind == "modification" and given.get("command") == "view":
        kind = "inspection"
    return LoggedToolCall(values.name(call_id), name, kind, given)
