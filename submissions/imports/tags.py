"""Settle who made imported results, from what the files claim and what the importer gives."""

from collections.abc import Sequence

from fullpass_formats.importers.shapes import StatedTags
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_settings import RunSettings
from leaderboard.models.agents import UNKNOWN_VERSION
from leaderboard.names.aliases import Tags, check_tags, name_key, possible_keys


def tags_for(
    claims: Sequence[StatedTags], given: Tags, warnings: ProblemList
) -> dict[StatedTags, Tags]:
    """Fields of `given` are empty where the importer leaves them to the files."""
    problems = ProblemList()
    distinct = list(dict.fromkeys(claims))
    stated: dict[str, list[tuple[str, ...]]] = {
        "model": [claim.models for claim in distinct],
        "harness": [(claim.harness,) if claim.harness else () for claim in distinct],
        "harness_version": [_versions(claim) for claim in distinct],
    }
    for field, names in stated.items():
        if name := getattr(given, field):
            _check_given(field, name, names, problems, warnings)
        elif field != "harness_version":
            _check_stated(field, names, problems)
    problems.refuse_if_any()
    tags = {claim: _tags(claim, given) for claim in distinct}
    for settled in tags.values():
        check_tags(settled)
    return tags


def settings_for(claim: StatedTags, given: RunSettings) -> RunSettings:
    """What the importer gives may only add to the files, or it could merge unlike runs."""
    stated = claim.settings.stated()
    for field, value in given.stated().items():
        if stated.setdefault(field, value) != value:
            message = f'The files give the {field} as "{stated[field]}". Leave out "{value}".'
            raise InvalidInput.because("settings_contradicted", message, field)
    return RunSettings(**stated)


def _versions(claim: StatedTags) -> tuple[str, ...]:
    return (
        () if name_key(claim.harness_version) in ("", UNKNOWN_VERSION) else (claim.harness_version,)
    )


def _check_given(
    field: str,
    given: str,
    names: Sequence[tuple[str, ...]],
    problems: ProblemList,
    warnings: ProblemList,
) -> None:
    what, named = field.replace("_", " "), [group for group in names if group]
    listed = ", ".join(list(dict.fromkeys(name for group in named for name in group))[:5])
    keys = {frozenset(map(name_key, group)) for group in named}
    if len(keys) > 1:
        message = (
            f'The files have runs of more than one {what} ({listed}), so "{given}" cannot stand '
            "for them all. Leave it out, or import them one at a time."
        )
        problems.add("several_names", message, field)
    elif not all(name_key(given) in possible_keys(name) for group in named for name in group):
        message = f'The files give the {what} as {listed}, but it was imported as "{given}".'
        warnings.add("tags_contradicted", message, field)


def _check_stated(field: str, names: Sequence[tuple[str, ...]], problems: ProblemList) -> None:
    remedy = f"(--{field}, or `{field}` in the form and the API)"
    if not all(names):
        problems.add("required", f"The files do not name the {field}. Give it {remedy}.", field)
    elif several := next((group for group in names if len(group) > 1), None):
        message = (
            f"The metadata names {len(several)} models ({', '.join(several[:5])}), which is "
            f"ambiguous. Give the name that the row should have {remedy}."
        )
        problems.add("ambiguous_model", message, field)


def _tags(claim: StatedTags, given: Tags) -> Tags:
    harness = given.harness or claim.harness
    # The files' version is that of the files' harness.
    same_harness = not claim.harness or name_key(harness) == name_key(claim.harness)
    version = given.harness_version or (claim.harness_version if same_harness else "")
    return Tags(
        given.model or claim.models[0], harness, version if name_key(version) else UNKNOWN_VERSION
    )
