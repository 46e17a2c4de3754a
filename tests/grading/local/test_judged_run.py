"""`fullpass grade` with a model judge: its budget, resuming, and its journal."""

import json
import os
import subprocess
import sys

from tests.judge_scripts import judge_giving, role
from tests.scripted_model import scripted_model

FILES = {
    "bench/cases/t/project/index.html": "<p>Old</p>",
    "bench/cases/t/user_queries.json": '[{"text": "Greet the visitor."}]',
    "bench/cases/t/rubric.json": '{"criteria": ["The page shows a greeting."]}',
    "run/t/index.html": "<p>Good morning to you, visitor</p>",
}


def test_a_run_stops_at_its_budget_resumes_and_scores_the_same(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def fullpass(line, **settings):
        settings |= {"FULLPASS_DATA": str(tmp_path / "data"), "FULLPASS_PAGE_SECONDS": "120"}
        return subprocess.run(
            [sys.executable, "-m", "fullpass", *line.split()],
            cwd=tmp_path,
            env=os.environ | server.environment() | settings,
            capture_output=True,
            text=True,
            timeout=300,
        )

    with scripted_model(judge_giving("PARTIAL")) as server:
        stopped = fullpass("grade bench run --out out", FULLPASS_JUDGE_BUDGET_TOKENS="400")
        assert stopped.returncode != 0
        assert "used 510 tokens" in stopped.stderr
        assert (tmp_path / "out/journal.jsonl").read_text() == ""
        resumed = fullpass("grade bench run --out out")
    assert list(map(role, server.requests)) == ["judge", "judge", "refuter", "refuter", "probe"]
    assert "Spent 340 tokens" in resumed.stderr
    assert "Grader:  Judge openai:scripted, refuter openai:scripted (agent mode" in resumed.stdout
    assert "400 fresh input, 160 cache read, 40 cache write, 80 output" in resumed.stdout
    assert resumed.stdout.split()[-4:] == ["Final", "0.0%", "0.0%", "50.0%"]
    score = json.loads(fullpass("score --cases out/cases.json --results out/journal.jsonl").stdout)
    assert [score["summary"][name] for name in ("full_pass", "strict", "graded")] == [0, 0, 50]
