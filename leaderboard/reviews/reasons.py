"""The reason that a dispute or a correction must give."""

from fullpass_formats.problems import InvalidInput
from grading.evidence import printable

MAX_CHARACTERS = 2000


def cleaned(reason: str) -> str:
    # A form sends two characters for each line break, but counts one against its maxlength.
    reason = reason.replace("\r\n", "\n")
    if len(reason) > MAX_CHARACTERS:
        message = f"The reason has {len(reason)} characters. Shorten it to {MAX_CHARACTERS}."
        raise InvalidInput.because("reason_too_long", message)
    if reason := printable(reason).strip():
        return reason
    raise InvalidInput.because("reason_required", "Give a reason.")
