"""Hold a model's findings to the evidence, in code."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from fullpass_formats.grades.results import Finding
from fullpass_formats.grades.verdicts import Verdict, lower_of
from grading.evidence import printable
from grading.judging.answers import Kind, ProposedFinding, Rejected

App = Literal["submitted", "starting", "altered"]
Shows = Literal["source", "page", "picture", "style", "action"]

# Only words that leave little doubt. The judge's own classification adds to these.
_WORDING: dict[Kind, str] = {
    "interactive": r"click(s|ed|ing|able)?|tap(s|ped|ping)|hover\w*|drag\w*|press(es|ed|ing)"
    r"|typ(ed|ing)|scroll(ed|ing)|selecting|choosing|submitting|toggling|reload\w*|resizing"
    r"|(when|after|once) (the|a) user",
    "visual": r"colou?r(s|ed)?|fonts?|bold|italic|align(ed|ment)|cent(er|r)ed|layout|spacing"
    r"|rounded|shadows?|gradients?|animat(es|ed|ions?)|overlap(s|ping)?|highlighted|side by side"
    r"|red|green|blue|yellow|purple|gr[ae]y|\d+ ?px",
    "content": r"shows?|shown|display(s|ed)|visible|appears?|renders?",
}
_NEEDS: dict[Shows, str] = {
    "action": "an action, such as a click,",
    "picture": "a screenshot",
    "style": "a computed style",
    "page": "an observation of the page",
}
_UNSEEN: dict[Shows, str] = {"action": "Not tried in a browser.", "style": "Not seen in a picture."}


@dataclass(frozen=True)
class Fact:
    """What an observation can prove. Our code says so, and never the model."""

    app: App
    shows: Shows
    rendered: bool = False


def kinds_in(criterion: str) -> set[Kind]:
    """The kinds that a criterion's wording gives it, whatever the judge calls it."""
    return {k for k, words in _WORDING.items() if re.search(rf"\b({words})\b", criterion, re.I)}


@dataclass(frozen=True)
class Audit:
    criteria: Sequence[str]
    # Every observation's id. One that proves nothing, such as a failed action, has no fact.
    facts: Mapping[str, Fact | None]
    has_tools: bool
    sees_images: bool

    def first_pass(
        self, claims: Sequence[ProposedFinding], decided: frozenset[int]
    ) -> dict[int, Finding]:
        """Checks have `decided` some criteria, so a flawed finding on one is merely dropped."""
        findings, flaws = {}, []
        for claim in claims:
            if not 1 <= claim.criterion <= len(self.criteria):
                flaws.append(f"There is no criterion {claim.criterion}.")
        for number in range(1, len(self.criteria) + 1):
            given = [claim for claim in claims if claim.criterion == number]
            found = list(self._form_flaws(given)) or list(self._credit_flaws(given[0]))
            if not found:
                findings[number] = _finding(given[0], given[0].verdict, self._caveats(given[0]))
            elif number not in decided:
                flaws += (f"Criterion {number}: {flaw}" for flaw in found)
        if flaws:
            raise Rejected("\n".join(flaws))
        return findings

    def refutation(
        self, claims: Sequence[ProposedFinding], challenged: Mapping[int, Verdict]
    ) -> dict[int, Finding]:
        """A verdict cannot be raised, and a finding that was not asked for is ignored."""
        findings = {}
        flaws: list[str] = []
        for number, first in challenged.items():
            given = [claim for claim in claims if claim.criterion == number]
            found = list(self._form_flaws(given))
            if not found:
                verdict = lower_of(first, given[0].verdict)
                if verdict != first and all(f.app == "starting" for f in self._cited(given[0])):
                    found.append("to lower a verdict, cite the observation that shows the fault.")
                findings[number] = _finding(given[0], verdict, [])
            flaws += (f"Criterion {number}: {flaw}" for flaw in found)
        if flaws:
            raise Rejected("\n".join(flaws))
        return findings

    def _form_flaws(self, given: Sequence[ProposedFinding]) -> Iterator[str]:
        if len(given) != 1:
            yield f"give one finding, not {len(given)}."
        elif invented := [name for name in given[0].observations if name not in self.facts]:
            yield f"there is no observation {invented[0]!r:.60}."

    def _credit_flaws(self, claim: ProposedFinding) -> Iterator[str]:
        if claim.verdict == Verdict.FAIL:
            return
        cited = [fact for fact in self._cited(claim) if fact.app == "submitted"]
        if claim.kind is None:
            yield "give its kind."
        if not cited:
            yield "credit must cite an observation of the submitted app."
        if not any(f and f.app == "submitted" and f.rendered for f in self.facts.values()):
            yield "the page was blank, so it can earn no credit."
        for need in self._needs(claim):
            shown = any(fact.rendered and need in ("page", fact.shows) for fact in cited)
            if not shown and (self.has_tools or need == "picture"):
                yield f"credit must cite {_NEEDS[need]} in the submitted app, and not blank."

    def _needs(self, claim: ProposedFinding) -> list[Shows]:
        kinds = kinds_in(self.criteria[claim.criterion - 1]) | {claim.kind}
        needs: dict[Kind, Shows] = {
            "interactive": "action",
            "visual": "picture" if self.sees_images else "style",
            "content": "page",
        }
        return [need for kind, need in needs.items() if kind in kinds]

    def _caveats(self, claim: ProposedFinding) -> list[str]:
        if self.has_tools or claim.verdict == Verdict.FAIL:
            return []
        return [f"[{_UNSEEN[need]}]" for need in self._needs(claim) if need in _UNSEEN]

    def _cited(self, claim: ProposedFinding) -> list[Fact]:
        return [fact for name in claim.observations if (fact := self.facts[name])]


def _finding(claim: ProposedFinding, verdict: Verdict, caveats: Sequence[str]) -> Finding:
    reason = printable(" ".join([*caveats, claim.reason]), 2000)
    cited = list(dict.fromkeys(claim.observations))
    return Finding(verdict=verdict, source="model", reason=reason, observations=cited)
