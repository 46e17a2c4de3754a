"""Secrets to plant in a submission, and ways to look for them."""

import random
import string

from django.urls import reverse


def noise(length, alphabet=string.ascii_letters + string.digits):
    """Keys are made here, so that no scanner takes this file for a leak."""
    return "".join(random.Random(length).choices(alphabet, k=length - 1)) + "7"


KEY = f"sk-ant-api03-{noise(93)}AA"
# Nothing but its place in `.env` says that this is a secret.
BARE = noise(21)
IN_SETTINGS = noise(33)
DOT_ENV = f"PORT=3000\nWAREHOUSE={BARE}\n"


def new_file(path, text):
    added = "".join(f"+{line}\n" for line in text.splitlines())
    header = f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n"
    return f"{header}@@ -0,0 +1,{len(text.splitlines())} @@\n{added}"


def pages_of(run):
    api = [
        "benchmarks/",
        "benchmarks/demo/leaderboard/",
        f"runs/{run.id}/",
        f"runs/{run.id}/tasks/",
    ]
    return ["/", run.get_absolute_url(), *(f"/api/v1/{path}" for path in api)]


def leaks(found):
    """The addresses whose replies hold the end of a planted secret."""
    ends = [secret[-16:].encode() for secret in (KEY, BARE, IN_SETTINGS)]
    return sorted(url for url, (_, body) in found.items() if any(end in body for end in ends))


def timelines_for_all(run, client):
    run.timelines_public = True
    run.save(update_fields=["timelines_public"])
    ids = [run.assessment_id] * 2
    urls = reverse("timeline", args=[ids[0], "a"]), reverse("side-by-side", args=[*ids, "a"])
    return [client.get(url).text for url in urls]
