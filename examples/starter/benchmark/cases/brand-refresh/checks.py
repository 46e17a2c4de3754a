"""Checks the home page against the style note."""

import re
from typing import NamedTuple

from playwright.sync_api import expect


class Service(NamedTuple):
    name: str
    description: str
    price: str
    express: bool


SERVICES = [
    Service("Letter dash", "Contracts, keys and anything flat.", "£9", express=True),
    Service("Lunch run", "Hot food in an insulated box.", "£6.50", express=True),
    Service("Shop drop", "Orders from your till to their door.", "£5", express=False),
    Service("Cargo bike", "Up to 80 kg on three wheels.", "£18.75", express=False),
]
FLIPPED = [
    Service("Letter dash", "Contracts, keys and anything flat.", "£7.20", express=False),
    Service("Shop drop", "Orders from your till to their door.", "£11", express=True),
    Service("Flower round", "Bouquets carried upright.", "£12.95", express=True),
]
FOREST = "rgb(20, 69, 61)"
CREAM = "rgb(253, 246, 233)"
EMBER = "rgb(194, 65, 12)"
WHITE = "rgb(255, 255, 255)"

# A transparent element shows the colour of whatever is behind it.
BACKGROUND = """element => {
    for (; element; element = element.parentElement) {
        const colour = getComputedStyle(element).backgroundColor;
        if (colour !== "rgba(0, 0, 0, 0)") return colour;
    }
    return "none";
}"""
IS_PILL = """button => {
    const radius = getComputedStyle(button).borderTopLeftRadius;
    return radius.endsWith("px") && parseFloat(radius) >= button.offsetHeight / 2 - 1;
}"""


def cards(page):
    found = page.locator(".service")
    expect(found.first).to_be_visible()
    return found


def card(page, service):
    found = cards(page).filter(has_text=service.name)
    assert found.count() == 1, f"{service.name} is listed {found.count()} times"
    return found


def style(locator, name):
    return locator.evaluate("(element, name) => getComputedStyle(element)[name]", name)


def first_font(locator):
    return style(locator, "fontFamily").split(",")[0].strip('"').title()


def verdict(results, problem):
    assert any(results), problem
    return None if all(results) else "PARTIAL"


def check_tags(page, services):
    tagged = [each.name for each in services if "express" in card(page, each).inner_text().lower()]
    wanted = [each.name for each in services if each.express]
    assert tagged == wanted, f"The Express tag is on {tagged}, but belongs on {wanted}"


def check_prices(page, services):
    for service in services:
        shown = re.findall(r"£[\d.]+", card(page, service).inner_text())
        assert shown == [service.price], f"{service.name} shows {shown}, not {service.price}"


def check_services(page, services):
    texts = cards(page).all_inner_texts()
    assert len(texts) == len(services), f"There are {len(texts)} services, not {len(services)}"
    for service, text in zip(services, texts, strict=True):
        for detail in (service.name, service.description):
            assert detail in text, f"Expected {detail!r} in {text!r}"
        card(page, service).get_by_role("button", name="Book").click()
        expect(page.locator("#booking")).to_have_text(f"{service.name} is in your basket.")


def criterion_1(page):
    cards(page)
    texts = [page.locator("#brand").inner_text(), page.locator("#intro").inner_text(), page.title()]
    renamed = ["Spoke & Parcel" in text and "Pedal Post" not in text for text in texts]
    return verdict(renamed, f"The new name has not replaced the old in {texts}")


def criterion_2(page):
    cards(page)
    header = page.get_by_role("banner").evaluate(BACKGROUND)
    body = page.get_by_role("main").evaluate(BACKGROUND)
    return verdict([header == FOREST, body == CREAM], f"The header is {header} and the page {body}")


def criterion_3(page):
    buttons = [card(page, service).get_by_role("button", name="Book") for service in SERVICES]
    colours = {(button.evaluate(BACKGROUND), style(button, "color")) for button in buttons}
    pills = all(button.evaluate(IS_PILL) for button in buttons)
    return verdict(
        [colours == {(EMBER, WHITE)}, pills],
        f"The buttons are not pills, and their colours are {colours}",
    )


def criterion_4(page):
    cards(page)
    fonts = {first_font(heading) for heading in page.locator("h1, .service h2").all()}
    assert fonts == {"Georgia"}, f"The headings are set in {sorted(fonts)}"
    body = first_font(page.locator("#intro"))
    assert body == "Helvetica", f"Body text has changed to {body}"


def criterion_5(page):
    check_tags(page, SERVICES)


def refute_5(page):
    check_tags(page, FLIPPED)


def criterion_6(page):
    check_prices(page, SERVICES)


def refute_6(page):
    check_prices(page, FLIPPED)


def criterion_7(page):
    cards(page)
    footer = page.get_by_role("contentinfo").inner_text()
    legal_line = "Pedal Post Ltd is the registered operator of this service."
    assert legal_line in footer, f"The footer now says {footer!r}"


def criterion_8(page):
    check_services(page, SERVICES)


def refute_8(page):
    check_services(page, FLIPPED)
