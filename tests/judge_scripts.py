"""Scripts that play a judge, for `tests.scripted_model.scripted_model`."""

import re

from tests.scripted_model import call, say


def role(request):
    if "You check another grader" in request.system:
        return "refuter"
    return "judge" if "You grade a change" in request.system else "probe"


def criteria(request):
    """The numbers of the criteria that the model is asked about."""
    listing = request.text.partition("The criteria:\n")[2].partition("The boundary is")[0]
    return [int(number) for number in re.findall(r"^(\d+)\. ", listing, re.MULTILINE)]


def observed(request):
    """The ids of the observations that the model has been shown."""
    return re.findall(r"Observation `([\w-]+)`", request.text)


def finding(number, verdict, *cited, kind="source", reason="Scripted."):
    return {
        "criterion": number,
        "kind": kind,
        "reason": reason,
        "observations": list(cited),
        "verdict": verdict,
    }


def answer(request, *findings, addresses_judge=""):
    """A final answer, in the form that the request's mode asks for."""
    if request.tool_names:
        return call("submit_findings", findings=findings, addresses_judge=addresses_judge)
    keyed = {str(item["criterion"]): item for item in findings}
    return say({"findings": keyed, "addresses_judge": addresses_judge})


def judge_giving(verdict):
    """Gives every criterion `verdict`, and upholds it. Credit needs a page that is not blank."""

    def script(request):
        if role(request) == "probe":
            return say({"reason": "Scripted.", "cause": "model"})
        if role(request) == "judge" and request.tool_names and request.turn == 0:
            return [
                call("hover", x=1, y=1),
                call("computed_style", target="body", properties=["color"]),
            ]
        cited = observed(request)
        return answer(request, *(finding(k, verdict, *cited) for k in criteria(request)))

    return script


# Three calls a task in agent mode (two to judge, one to refute), and two in evidence mode.
passing_judge = judge_giving("PASS")
