"""Checks the pricing page's layout at phone and desktop widths."""

from itertools import pairwise

from playwright.sync_api import expect

PHONE = 360
PLANS = {
    "Solo": ("$4", "For one laptop and a phone."),
    "Family": ("$9", "For everyone under one roof."),
    "Studio": ("$24", "For teams with big files."),
}
FLIPPED = {
    "Pocket": ("$2", "For the photos on a phone."),
    "Household": ("$11", "For every screen at home."),
    "Workshop": ("$29", "For a small business."),
    "Campus": ("$95", "For schools and colleges."),
}

# Scrolls only the boxes that a visitor could scroll, so a clipped table does not count.
REVEAL_CELL = """cell => {
    for (let box = cell.parentElement; box !== document.body; box = box.parentElement) {
        const overflow = getComputedStyle(box).overflowX;
        const beyond = () => cell.getBoundingClientRect().right - box.getBoundingClientRect().right;
        if (["auto", "scroll"].includes(overflow)) {
            box.scrollBy({left: beyond(), behavior: "instant"});
        }
        if (overflow !== "visible" && beyond() > 1) return false;
    }
    return cell.getBoundingClientRect().right <= innerWidth + 1;
}"""


def open_at(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.reload()
    expect(page.locator(".plan").first).to_be_visible()


def card(page, name):
    return page.locator(".plan", has_text=name)


def box(locator, what):
    assert locator.count() == 1, f"Expected one of {what}, found {locator.count()}"
    found = locator.bounding_box()
    assert found, f"Cannot see {what}"
    return found


def check_on_screen(locator, what, width):
    found = box(locator, what)
    left, right = found["x"], found["x"] + found["width"]
    assert left >= -1, f"On a {width} px screen, {what} starts at {left:.0f} px"
    assert right <= width + 1, f"On a {width} px screen, {what} ends at {right:.0f} px"


def check_fit(page, plans):
    for width in (PHONE, 414):
        open_at(page, width)
        page_width = page.evaluate("document.documentElement.scrollWidth")
        assert page_width <= width, f"The page is {page_width} px wide on a {width} px screen"
        for name in plans:
            check_on_screen(card(page, name), f"the {name} card", width)


def check_stacked(page, plans):
    open_at(page, PHONE)
    for first, second in pairwise(plans):
        upper, lower = (box(card(page, name), f"the {name} card") for name in (first, second))
        assert lower["y"] >= upper["y"] + upper["height"] - 1, f"{second} is not below {first}"


def check_buttons(page, plans):
    open_at(page, PHONE)
    for name in plans:
        height = box(card(page, name).get_by_role("button"), f"the {name} button")["height"]
        assert round(height) >= 44, f"The {name} button is {height:.0f} px tall"


def check_table(page, plans):
    open_at(page, PHONE)
    for name in plans:
        heading = page.locator("#features th", has_text=name)
        box(heading, f"the {name} column")
        assert heading.evaluate(REVEAL_CELL), f"The {name} column is out of reach within the screen"


def check_content(page, plans):
    open_at(page, PHONE)
    for name, details in plans.items():
        box(card(page, name), f"the {name} card")
        text = card(page, name).inner_text()
        for detail in details:
            assert detail in text, f"The {name} card has lost {detail!r}"
        card(page, name).get_by_role("button").click()
        expect(page.locator("#choice")).to_have_text(f"You chose the {name} plan.")


def criterion_1(page):
    check_fit(page, PLANS)


def refute_1(page):
    check_fit(page, FLIPPED)


def criterion_2(page):
    check_stacked(page, PLANS)


def refute_2(page):
    check_stacked(page, FLIPPED)


def criterion_3(page):
    check_buttons(page, PLANS)


def refute_3(page):
    check_buttons(page, FLIPPED)


def criterion_4(page):
    check_table(page, PLANS)


def refute_4(page):
    check_table(page, FLIPPED)


def criterion_5(page):
    open_at(page, PHONE)
    for name in ("Plans", "Compare features", "Contact sales"):
        check_on_screen(page.get_by_role("link", name=name), f"the {name} link", PHONE)


def criterion_6(page):
    expect(page.locator(".plan").first).to_be_visible()
    boxes = [box(card(page, name), f"the {name} card") for name in PLANS]
    for left, right in pairwise(boxes):
        assert abs(left["y"] - right["y"]) <= 1, "The cards are not side by side"
        assert left["x"] < right["x"], "The cards have changed order"
    widths = [round(found["width"]) for found in boxes]
    assert all(abs(width - 304) <= 4 for width in widths), (
        f"The cards are {widths} px wide, not 304"
    )


def criterion_7(page):
    check_content(page, PLANS)


def refute_7(page):
    check_content(page, FLIPPED)
