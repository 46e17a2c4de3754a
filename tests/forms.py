"""Press a button on a page as a browser would, with the test client."""

from html.parser import HTMLParser


class _Buttons(HTMLParser):
    def __init__(self):
        super().__init__()
        self.forms, self.buttons, self.reading = [], [], False

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.forms.append(given | {"fields": {}})
        elif tag == "input" and (given.get("type") == "hidden" or "checked" in given):
            self.forms[-1]["fields"].setdefault(given["name"], []).append(given["value"])
        elif tag == "button":
            named = [form for form in self.forms if form.get("id") == given.get("form", object())]
            self.buttons.append(given | {"form": (named or self.forms)[-1], "label": ""})
            self.reading = True

    def handle_endtag(self, tag):
        self.reading = self.reading and tag != "button"

    def handle_data(self, text):
        if self.reading:
            self.buttons[-1]["label"] += text


def button(client, url, label):
    """Loads the page now. Returns a function that presses its first button with this label."""
    page = _Buttons()
    page.feed(client.get(url).text)
    found = [each for each in page.buttons if each["label"].strip() == label]
    assert found, f"{label!r} is not among {[each['label'] for each in page.buttons]}."
    chosen, form = found[0], found[0]["form"]
    own = {chosen["name"]: chosen.get("value", "")} if "name" in chosen else {}
    action = chosen.get("formaction") or form.get("action") or url
    return lambda **typed: client.post(action, form["fields"] | own | typed, follow=True)


def press(client, url, label, **typed):
    return button(client, url, label)(**typed)
