"""What a site answers. Runs in that site's own process."""

import hashlib
import json
from pathlib import Path

from django.contrib.auth import authenticate
from django.test import Client

from submissions.jobs import missing_workers
from tests import factories


def reply(path, token):
    """JSON as it is, and any other file as its SHA-256."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    client = Client(headers={"Host": "localhost", **headers})
    response = client.get(path)
    assert response.status_code == 200, (path, response.status_code)
    if response["Content-Type"] == "application/json":
        return response.json()
    return hashlib.sha256(response.getvalue()).hexdigest()


def print_findings(expected_file):
    """Ask again all that was recorded, then see that the site can carry on from there."""
    # Its waiting run has waited since the release. That a worker is lacking is not stored data.
    missing_workers.QUIET_SECONDS = 100 * 365 * 24 * 3600
    expected = json.loads(Path(expected_file).read_text())
    token = expected["token"]
    findings = {"replies": {path: reply(path, token) for path in expected["replies"]}}
    findings["signs_in"] = authenticate(**expected["credentials"]) is not None
    # This reads the upload's parts, and adds rows after those that were there.
    factories.work("validation")
    findings["waiting_run"] = reply(f"/api/v1/runs/{expected['waiting_run']}/", token)["status"]
    print(json.dumps(findings))
