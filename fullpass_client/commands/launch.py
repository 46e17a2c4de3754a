"""`fullpass launch`: have a site run agents, and follow them."""

import json
import time
import uuid
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from math import inf
from typing import Any

from fullpass_client.site import POLL_SECONDS, SiteClient, token_from_environment
from fullpass_client.terminal import CommandFailed, say, stoppable


class Command:
    help = "Have a site run agents and grade them. The token is read from FULLPASS_TOKEN."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--site", required=True, metavar="URL")
        add("--benchmark", required=True, metavar="SLUG")
        add("--harness", action="append", required=True, help="one that the site offers")
        add("--model", action="append", required=True, help="this and --harness may be repeated")
        add("--repeats", type=int, default=1, metavar="N", help="runs of each model and harness")
        add("--follow-ups", type=int, default=0, metavar="N", help="more turns on unfinished tasks")
        add("--budget", type=_dollars, metavar="USD", help="the most that all runs may spend")
        add("--estimate", action="store_true", help="only say what it would cost")
        add("--team", default="", metavar="NAME", help="a team of yours, which owns the runs")
        add("--publish", action="store_true", help="publish each run once graded")
        add("--wait", action="store_true", help="follow the launch, and print the scores")
        add("--json", action="store_true", help="print the launch, or the estimate, as JSON")

    def handle(self, **flags: Any) -> None:
        options = Namespace(**flags)
        if not (options.budget or options.estimate):
            raise CommandFailed("Give --budget USD, or --estimate to see the cost first.")
        plan = {name: flags[name] for name in ("benchmark", "repeats", "follow_ups", "team")}
        plan |= {"models": options.model, "harnesses": options.harness}
        with SiteClient(options.site, token_from_environment(), say) as site:
            site.warn_if_outdated()
            estimate = site.request("POST", "launches/estimate/", json=plan, repeatable=True)
            if options.estimate:
                print(json.dumps(estimate, indent=2) if options.json else _in_words(estimate))
                return
            say(_in_words(estimate))
            # With its key, a request that is sent again starts no second launch.
            plan |= {"budget": options.budget, "publish": options.publish, "key": str(uuid.uuid4())}
            launch = site.request("POST", "launches/", json=plan, repeatable=True)
            if options.wait:
                say(f"Following {launch['url']}")
                with stoppable(f"The launch goes on. To cancel it, go to {launch['url']}"):
                    launch = _follow(site, launch)
        _report(launch, options)


def _dollars(text: str) -> float:
    with suppress(ValueError):
        if 0 < (amount := float(text)) < inf:
            return amount
    raise ArgumentTypeError("give a number of US dollars above zero")


def _in_words(estimate: dict[str, Any]) -> str:
    lines = [
        "{model} in {harness}: ${per_task:,.3f} a task, from {basis}.".format(**pair)
        for pair in estimate["pairs"]
    ]
    low, high = estimate["low"], estimate["high"]
    upper = f", or ${high:,.2f} with every follow-up" if high > low else ""
    size = f"Runs: {estimate['runs']}. Tasks in each: {estimate['tasks']:,}."
    return "\n".join([*lines, f"{size} Estimate: ${low:,.2f}{upper}."])


def _follow(site: SiteClient, launch: dict[str, Any]) -> dict[str, Any]:
    """The launch once it has ended or paused."""
    done, warned = None, set[str]()
    while launch["state"] == "running":
        if launch["done"] != done:
            done = launch["done"]
            say(f"{done} of {launch['tasks']} tasks done. {_spend(launch)}")
        for message in {problem["message"] for problem in launch["problems"]} - warned:
            warned.add(message)
            say(f"Warning: {message}")
        time.sleep(POLL_SECONDS)
        launch = site.request("GET", f"launches/{launch['id']}/")
    return launch


def _spend(launch: dict[str, Any]) -> str:
    return f"Spent ${launch['spent']:,.2f} of ${launch['budget']:,.2f}."


def _report(launch: dict[str, Any], options: Namespace) -> None:
    if options.json:
        print(json.dumps(launch, indent=2))
    elif options.wait:
        scored = [run for run in launch["runs"] if run["scores"]]
        print("\n".join([*map(_score, scored), _spend(launch), launch["url"]]))
    else:
        print(launch["url"])
    if options.wait and launch["state"] != "finished":
        ending = (
            "was cancelled." if launch["state"] == "cancelled" else "is paused. Resume it there."
        )
        reasons = [problem["message"] for problem in launch["problems"]]
        raise CommandFailed("\n".join([f"The launch at {launch['url']} {ending}", *reasons]))


def _score(run: dict[str, Any]) -> str:
    return (
        "{model} in {harness}, run {repeat}: {scores[full_pass]:.1f}% full-task completion, "
        "{scores[strict]:.1f}% criterion coverage"
    ).format(**run)
