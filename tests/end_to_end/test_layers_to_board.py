"""Harbor tasks go from `benchmark add`, through uploaded layers and a real worker, to the board."""

import json

from tests.containers import HALF_RIGHT, REWARD_BY_STATUS, RIGHT, write_layer, write_task
from tests.live import Site

NEEDS_A_SERVER = {
    "solution/solve.sh": (
        "#!/bin/bash\npython3 -m http.server 8000 &\n"
        "until curl -s localhost:8000; do sleep 0.1; done\n"
    ),
    "tests/test.sh": f"#!/bin/bash\ncurl -sf localhost:8000\n{REWARD_BY_STATUS}",
}


def test_layers_are_graded_by_a_worker_and_ranked(tmp_path):
    tasks, run = tmp_path / "tasks", tmp_path / "run"
    write_task(tasks / "right")
    write_task(tasks / "half")
    write_task(tasks / "server", NEEDS_A_SERVER)
    run.mkdir()
    write_layer(
        run / "right.layer.tar.gz", {"/srv/sums.py": RIGHT}, {"/app/sums.py": "/srv/sums.py"}
    )
    write_layer(run / "half.layer.tar", {"/app/sums.py": HALF_RIGHT})
    write_layer(run / "server.layer.tar", {"/app/serve.sh": "python3 -m http.server 8000"})

    site = Site.migrated(tmp_path, FULLPASS_WEB_WORKERS="1")
    site.run("benchmark", "add", tasks, "--slug=sums")
    with site.serving("--empty"):
        site.environment["FULLPASS_TOKEN"] = token = site.token()
        tags = ["--model=Example model", "--harness=Example harness", "--harness-version=1"]
        flags = [f"--site={site.url}", "--benchmark=sums", "--publish", "--wait", "--json"]
        run_id = json.loads(site.run("submit", run, *tags, *flags).stdout)["id"]
        board = site.api().get("benchmarks/sums/leaderboard/").json()
        half, _, server = site.api(token).get(f"runs/{run_id}/tasks/").json()["results"]
        diff = site.api(token).get(f"runs/{run_id}/tasks/half/diff/").text
    assert "Traceback" not in site.log

    [row] = board["results"]
    assert row["full_pass"] == 50
    assert row["strict"] == 75
    assert row["harness"]["name"] == "Example harness"
    assert board["left_out"] == ["server"]
    assert server["outcome"] == "left_out"
    assert half["criteria"][0]["text"].endswith("test_add")
    assert half["image"].startswith("sha256:")
    assert "+    return a + b" in diff
