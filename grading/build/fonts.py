"""Give a Next.js build the Google Fonts style sheets that it would download.

A build has no network. Next.js can read them from a file instead, but which ones it wants shows
only in the output of a build that failed for lack of them.
"""

import json
import re
from dataclasses import replace

from grading.cdn import Blocked, Gateway
from grading.faults import BuildFailed
from grading.sandbox.bubblewrap import Command, Sandbox
from grading.settings.cdn import CdnOptions

MAX_REBUILDS = 2
MAX_SHEETS = 50
_SHEET_ADDRESS = re.compile(r"https://fonts\.googleapis\.com/css2\?[\w+:;,.@=&%-]+&display=\w+")


class GoogleFonts:
    """What one task's builds have asked for so far."""

    def __init__(self, sandbox: Sandbox, options: CdnOptions) -> None:
        self._sandbox, self._options = sandbox, options
        self._sheets: dict[str, str] = {}
        self._offering = False

    def fetch_wanted(self, output: str) -> bool:
        """Fetch what a failed build says that it lacked. True if it should be tried again."""
        if "next/font" not in output or "fonts.googleapis.com" not in output:
            return False
        wanted = sorted(set(_SHEET_ADDRESS.findall(output)) - self._sheets.keys())
        if len(self._sheets) + len(wanted) > MAX_SHEETS:
            raise BuildFailed(f"The build asks for more than {MAX_SHEETS} Google fonts.")
        gateway = Gateway(self._options)
        try:
            self._sheets |= {address: _sheet(gateway, address) for address in wanted}
        finally:
            gateway.disconnect()
        # Next.js 15 names an address only once it has looked for it in the file.
        was_offering, self._offering = self._offering, True
        return bool(wanted) or not was_offering

    def offered_to(self, command: Command) -> Command:
        if not self._offering:
            return command
        folder = self._sandbox.new_folder()
        file = folder / "fonts.js"
        file.write_text(f"module.exports = {json.dumps(self._sheets)};")
        self._sandbox.chown(folder)
        environment = {**command.environment, "NEXT_FONT_GOOGLE_MOCKED_RESPONSES": str(file)}
        return replace(command, readable=[*command.readable, folder], environment=environment)


def _sheet(gateway: Gateway, address: str) -> str:
    try:
        answer = gateway.get(address)
    except Blocked as reason:
        message = f"A font for next/font/google was not fetched: {reason}. Use next/font/local."
        raise BuildFailed(message) from None
    if answer.status != 200:
        raise BuildFailed(f"Google Fonts answered {answer.status} for a font of next/font/google.")
    # Next.js would download each file named after "src: url(". Without the space it leaves the
    # address as it is, and the page loads the font as it would from any CDN.
    return answer.body.decode(errors="replace").replace("src: url(", "src:url(")
