"""What makes a board row. Runs that agree in all of it are averaged, and no others."""

import json
import uuid
from typing import NamedTuple

from leaderboard.models import Assessment, Entry, Run


class RowIdentity(NamedTuple):
    """Tells the rows of one board apart. It is the same on each track and under each grader."""

    citation: str
    owner_id: int | None
    model_id: int
    harness_version_id: int
    # As JSON with sorted keys, so that an identity can be a dictionary's key.
    settings: str

    @classmethod
    def of_run(cls, run: Run, citation: str = "") -> "RowIdentity":
        settings = json.dumps(run.settings, sort_keys=True)
        return cls(citation, run.owner_id, run.model_id, run.harness_version_id, settings)

    @classmethod
    def of_entry(cls, entry: Entry) -> "RowIdentity":
        settings = json.dumps(entry.settings, sort_keys=True)
        return cls(
            entry.citation, entry.owner_id, entry.model_id, entry.harness_version_id, settings
        )


def row_id(assessment: Assessment, task_set_id: int) -> uuid.UUID:
    """The public id of the row that an assessment counts in. Links hold it, so it never changes."""
    *names, settings = RowIdentity.of_run(assessment.run, assessment.citation)
    parts = [task_set_id, assessment.provenance, assessment.grader_id, *names, json.loads(settings)]
    return uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(parts, sort_keys=True))
