"""Mark where an app's text starts and ends, in a way that the app cannot imitate."""

import secrets

from grading.evidence import printable


class Delimiter:
    def __init__(self) -> None:
        self.boundary = secrets.token_hex(8)

    def around(self, text: str, characters: int) -> str:
        # A model could type the boundary into the page, and the page could then print it.
        inside = printable(text, characters).replace(self.boundary, "[boundary]")
        return f"<<< {self.boundary}\n{inside}\n>>> {self.boundary}"
