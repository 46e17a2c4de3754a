"""Tell the errors that a page causes in a check from those that the check causes itself."""

import json
import re
import traceback

from playwright.sync_api import Error, TimeoutError

# Playwright has no error classes for these, only messages.
_CAUSED_BY_PAGE = re.compile(
    r"strict mode violation|(Element|Node) is (not|outside)|Not a checkbox|Not an? \S+ element"
    r"|did not change its state|Cannot uncheck radio|Cannot type text into|Malformed value"
    r"|Input of type|Non-multiple|[Ff]ailed to find (element|frame)|crashed|has been closed"
    r"|context was destroyed|Cannot find context|[Ff]rame (was|has been|got) detached|net::ERR_"
    r"|interrupted by another navigation|page is navigating|Download is starting|canceled"
    r"|Unable to capture screenshot|Cannot take screenshot|Not attached to an active page"
)
# A request that the check made itself, and that the app's server dropped or answered badly.
_UNANSWERED = re.compile(
    r"APIRequestContext\.\w+: .*(socket hang up|ECONNRESET|EPIPE|aborted|Parse Error|redirect"
    r"|Socks5 proxy rejected|failed to decompress|Timeout \d+ms|timed out)"
)
_RUNS_SCRIPT = re.compile(r"\w+\.(evaluate|eval_on_selector|wait_for_function)\w*: ")
_BAD_SELECTOR = r"while parsing (css )?selector|Unknown engine|is not a valid (selector|XPath)"
_BAD_SCRIPT = re.compile(rf"{_BAD_SELECTOR}|: SyntaxError: (?!.*JSON)|not well-serializable")
# `expect` turns a malformed selector into a failed assertion that found no value, and says why.
_BAD_ASSERTION = re.compile(rf"None\n(Syntax|InvalidSelector)?Error: .*({_BAD_SELECTOR})")


def caused_by_page(error: BaseException) -> bool:
    """An error that is not known to be the page's is ours, so that it cannot become a score."""
    if isinstance(error, AssertionError):
        # A page may itself show such an error, so only the start of the value counts.
        return not _BAD_ASSERTION.match(str(error).partition("\nActual value: ")[2])
    if not isinstance(error, Error):
        return _is_a_reply_that_is_not_json(error)
    if isinstance(error, TimeoutError):
        return True
    # Later lines quote the page.
    headline = error.message.partition("\n")[0]
    if ".wait_for_timeout: " in headline and "crashed" not in headline:
        return False
    if _RUNS_SCRIPT.match(headline):
        # A script that parses, and then throws, met a page that lacks what it looked for.
        return not _BAD_SCRIPT.search(headline)
    return bool(_CAUSED_BY_PAGE.search(headline) or _UNANSWERED.match(headline))


def _is_a_reply_that_is_not_json(error: BaseException) -> bool:
    """`response.json()` raises Python's own errors, as at a server's page for a 404."""
    modules = [
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)
    ]
    in_playwright = any(name.startswith("playwright.") for name in modules)
    return in_playwright and isinstance(error, json.JSONDecodeError | UnicodeDecodeError)
