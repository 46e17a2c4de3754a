"""The page on which maintainers merge and rename models and harnesses."""

from typing import Any, cast

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse

from fullpass_formats.problems import InvalidInput
from leaderboard.formatting import counted
from leaderboard.models import Harness, LanguageModel, User, Visibility
from leaderboard.names import aliases, merging
from leaderboard.views.guards import (
    Confirmation,
    ask,
    get_or_post,
    maintainers_only,
    refusals_as_messages,
)

ID_DIGITS = 19
KINDS: dict[str, Any] = {"model": LanguageModel, "harness": Harness}


@maintainers_only
@get_or_post
def names(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        with refusals_as_messages(request):
            _change(request.POST, cast(User, request.user))
            messages.success(request, "Done. The boards show the change now.")
        return redirect("maintain-names")
    if "target" in request.GET:
        with refusals_as_messages(request):
            return ask(request, _before_merging(request.GET))
    listed = {
        kind: rows.objects.filter(aliases__isnull=False)
        .distinct()
        .prefetch_related("aliases")
        .order_by("slug")
        for kind, rows in KINDS.items()
    }
    public = {*aliases.public_models(), *aliases.public_harnesses()}
    return render(request, "maintain/names.html", {"kinds": listed, "public": public})


def _chosen(form: QueryDict, field: str) -> Any:
    rows = KINDS.get(form.get("kind", ""))
    number = form.get(field, "")
    is_id = number.isdecimal() and len(number) <= ID_DIGITS
    named = rows and is_id and rows.objects.filter(id=int(number)).first()
    if named and named.aliases.exists():
        return named
    raise InvalidInput.because("unknown_name", "Choose a name from the list.")


def _change(form: QueryDict, actor: User) -> None:
    if "target" in form:
        merging.merge(_chosen(form, "source"), _chosen(form, "target"), actor)
    else:
        merging.rename(_chosen(form, "source"), form.get("name", ""), actor)


def _before_merging(form: QueryDict) -> Confirmation:
    source, target = _chosen(form, "source"), _chosen(form, "target")
    merging.check_mergeable(source, target)
    runs = aliases.runs_of(source)
    public = runs.filter(visibility=Visibility.PUBLISHED).count()
    return Confirmation(
        f"Merge “{source}” into “{target}”?",
        [
            f"{counted(runs.count(), 'run')} ({public} public) will be shown as “{target}”, and so "
            f"will later runs that are tagged “{source}”.",
            "Where one person has runs under both names, with the same harness version and "
            "settings, their two rows become one that shows the mean.",
            "This cannot be undone.",
        ],
        "Merge",
        reverse("maintain-names"),
        hidden={"kind": form["kind"], "source": source.id, "target": target.id},
    )
