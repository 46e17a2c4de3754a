"""What stands before a view: being a maintainer, and confirming a step that cannot be undone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from fullpass_formats.problems import InvalidInput
from grading.evidence import printable
from leaderboard.access import is_maintainer
from leaderboard.events import LONGEST_REASON


def maintainers_only(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    @never_cache
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not request.user.is_authenticated:
            return redirect_to_login(request.get_full_path())
        if not is_maintainer(request.user):
            raise PermissionDenied("This page is for maintainers.")
        return view(request, *args, **kwargs)

    return guarded


get_or_post = require_http_methods(["GET", "HEAD", "POST"])


@dataclass(frozen=True)
class Confirmation:
    question: str
    # What the step will do and cost, a sentence each.
    effects: Sequence[str]
    button: str
    back: str
    # The label of a field for the reason, where the step takes one.
    reason_label: str = ""
    reason_required: bool = False
    # Labels by field name.
    checkboxes: Mapping[str, str] = field(default_factory=dict)
    hidden: Mapping[str, object] = field(default_factory=dict)


def ask(request: HttpRequest, confirmation: Confirmation) -> HttpResponse:
    context = {"asked": confirmation, "max_reason": LONGEST_REASON}
    return render(request, "maintain/confirm.html", context)


def reason_in(request: HttpRequest) -> str:
    return printable(request.POST.get("reason", "").replace("\r\n", "\n"), LONGEST_REASON).strip()


def form_id_in(request: HttpRequest) -> UUID | None:
    """The id that a page gave its form, by which a second sending of it is recognised."""
    try:
        return UUID(request.POST.get("form_id", ""))
    except ValueError:
        return None


@contextmanager
def refusals_as_messages(request: HttpRequest) -> Iterator[None]:
    """Ends the block at a refusal, and shows its reason on the next page."""
    try:
        yield
    except InvalidInput as refusal:
        messages.error(request, " ".join(problem.message for problem in refusal.problems))
