"""Make two names one, or change how a name is shown."""

from django.db import transaction
from django.db.models import Count
from django.utils import timezone

from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.locks import lock_benchmarks, lock_runs
from leaderboard.models import (
    Benchmark,
    Entry,
    Harness,
    LanguageModel,
    Provenance,
    User,
    Visibility,
)
from leaderboard.names import aliases
from leaderboard.results.entries import refresh_rows


def check_mergeable(source: aliases.Named, target: aliases.Named) -> None:
    if source == target:
        raise InvalidInput.because("same_name", "Choose two different names to merge.")
    if not (source.aliases.exists() and target.aliases.exists()):
        raise InvalidInput.because("unknown_name", "One of these names has been merged meanwhile.")
    if not aliases.runs_of(target).filter(visibility=Visibility.PUBLISHED).exists():
        # The source's runs, and later ones under its name, would show it to their owners too.
        message = (
            f"No public run is named “{target}”, and a merge would show that name to others. "
            "Merge it into a public name instead, or wait until one of its runs is published."
        )
        raise InvalidInput.because("private_name", message)


@transaction.atomic
def merge(source: aliases.Named, target: aliases.Named, actor: User) -> None:
    """Lead every spelling and run of `source` to `target`.

    The source's row stays, with no alias, for the retired entries that were quoted under its name.
    """
    moved = lock_runs(aliases.runs_of(source))
    _bump_all()
    check_mergeable(source, target)
    source.aliases.update(target=target)
    if isinstance(source, LanguageModel):
        source.runs.update(model=target)
        source.entries.filter(retired_at=None).update(
            retired_at=timezone.now(), retired_because=Entry.Change.RENAMED
        )
    else:
        for version in source.versions.all():
            same_label, _ = target.versions.get_or_create(label=version.label)
            version.runs.update(harness_version=same_label)
    _refuse_doubled_citations(target)
    refresh_rows(moved, Entry.Change.RENAMED)
    events.record(events.Tag.NAMES_MERGED, None, actor, f'"{source}" is now "{target}"')


@transaction.atomic
def rename(named: LanguageModel | Harness, name: str, actor: User) -> None:
    """The new spelling becomes an alias too. The slug, which links use, stays."""
    aliases.check_name(name, "name")
    known = named.aliases.model.objects
    for key in sorted(aliases.alias_keys(name)):
        alias, _ = known.get_or_create(key=key, defaults={"target_id": named.id})
        if alias.target != named:
            message = f'"{name}" already means "{alias.target}". Merge the two instead.'
            raise InvalidInput.because("name_taken", message, "name")
    _bump_all()
    events.record(events.Tag.NAME_CHANGED, None, actor, f'"{named}" is shown as "{name}"')
    named.name = " ".join(name.split())
    named.save(update_fields=["name"])


def _refuse_doubled_citations(named: LanguageModel | Harness) -> None:
    """Their mean would be a figure that the source never gave."""
    cited = aliases.runs_of(named).filter(
        assessment__provenance=Provenance.PUBLISHED, visibility=Visibility.PUBLISHED
    )
    rows = cited.values("version", "model", "harness_version", "settings", "assessment__citation")
    if rows.annotate(alike=Count("id")).filter(alike__gt=1).exists():
        message = "One source published figures for each of these. Withdraw one of them first."
        raise InvalidInput.because("cited_apart", message)


def _bump_all() -> None:
    lock_benchmarks(Benchmark.objects.values_list("id", flat=True))
