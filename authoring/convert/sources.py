"""Recognise by its content which benchmark a source is."""

from collections.abc import Callable

from authoring.convert.aider.exercises import open_aider
from authoring.convert.converter import Converter, Request
from authoring.convert.swe_bench.tasks import open_swe_bench
from authoring.convert.terminal_bench import open_terminal_bench
from authoring.convert.web_bench.checkout import open_web_bench
from fullpass_formats.problems import InvalidInput

# What each reads, in words, and a function that returns None for any other source.
_CONVERTERS: dict[str, Callable[[Request], Converter | None]] = {
    "a file of SWE-bench instances (parquet or JSON Lines)": open_swe_bench,
    "a checkout of Web-Bench": open_web_bench,
    "a checkout of Aider's polyglot benchmark": open_aider,
    "a folder of Terminal-Bench 1 tasks": open_terminal_bench,
}


def converter_for(request: Request) -> Converter:
    if not request.source.exists():
        message = "There is no such file or folder. Check the path."
        raise InvalidInput.because("not_found", message, str(request.source))
    for open_source in _CONVERTERS.values():
        if converter := open_source(request):
            return converter
    message = f"This is not a benchmark that can be converted. Give {' or '.join(_CONVERTERS)}."
    raise InvalidInput.because("unknown_format", message, str(request.source))
