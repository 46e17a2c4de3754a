"""Made-up results in each format that can be imported, for tasks a, b and c."""

import json

CASES = {"a": [], "b": [], "c": []}
TASK_TABLE = """\
model,harness,task,resolved,cost_usd
Model A,Harness H,a,true,0.25
Model A,Harness H,b,false,1.5
Model A,Harness H,c,,
"""
CRITERION_TABLE = """\
task,criterion,verdict
a,1,PASS
a,2,PASS
b,1,PASS
b,2,PARTIAL
c,1,FAIL
c,2,FAIL
"""
PUBLISHED_TABLE = """\
model,harness,track,tasks,full_pass,strict,graded
Model A,Harness H,all,3,33.3,50.0,58.3
Model A,Harness H,X,2,50.0,75.0,87.5
"""


def verdict_results(criteria=("One.", "Two.")):
    verdicts = {"a": ("PASS", "PASS"), "b": ("PASS", "PARTIAL"), "c": ("FAIL", "FAIL")}
    return [
        {
            "uuid": task,
            "requirements": [{"req": r, "verdict": v} for r, v in zip(criteria, vs, strict=True)],
        }
        for task, vs in verdicts.items()
    ]


def swe_report(task, fixed=1, unfixed=0, broken=0, patched=True):
    report = {"patch_exists": patched, "resolved": patched and not unfixed and not broken}
    if patched:
        report["tests_status"] = {
            "FAIL_TO_PASS": {
                "success": [f"test_a{n}" for n in range(fixed)],
                "failure": [f"test_b{n}" for n in range(unfixed)],
            },
            "PASS_TO_PASS": {"success": ["test_old"] * 9, "failure": ["test_hurt"] * broken},
        }
    return {f"logs/{task}/report.json": json.dumps({task: report})}


def swe_reports():
    return swe_report("a") | swe_report("b", 1, 1, broken=3) | swe_report("c", patched=False)


def trial(task, reward, tests=None, job="job", number=1, error=None, model="Model A", **usage):
    """`tests` has a letter for each test: p if it passed."""
    folder = f"{job}/{task}__{number}"
    result = {
        "task_name": task,
        "trial_name": f"{task}__{number}",
        "config": {"agent": {"env": {"API_KEY": "made-up-key"}}},
        "started_at": f"2026-01-0{number}T00:00:00Z",
        "agent_info": {"name": "Harness H", "version": "2.0", "model_info": {"name": model}},
        "agent_result": usage,
        "agent_execution": {
            "started_at": "2026-01-01T00:00:00Z",
            "finished_at": "2026-01-01T00:01:30Z",
        },
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        "exception_info": error and {"exception_type": error},
    }
    files = {f"{folder}/result.json": json.dumps(result)}
    if tests is not None:
        listed = [{"name": "t", "status": "passed" if t == "p" else "failed"} for t in tests]
        files[f"{folder}/verifier/ctrf.json"] = json.dumps({"results": {"tests": listed}})
    return files


def harbor_job(job="job", number=1):
    return (
        {f"{job}/result.json": json.dumps({"n_total_trials": 99, "stats": {}})}
        | trial("a", 1.0, "pp", job, number, error="AgentTimeoutError")
        | trial("b", 0.0, "pfff", job, number)
        | trial("c", None, None, job, number, error="RuntimeError", model=None)
    )
