"""Checks for sorting a table by its column headings."""

from collections import namedtuple
from datetime import date
from operator import attrgetter

from playwright.sync_api import expect

Part = namedtuple("Part", "name stock price delivery")

FIELDS = {"Part": "name", "In stock": "stock", "Price": "price", "Next delivery": "delivery"}
PARTS = [
    Part("Inner tube", 120, 7.5, date(2027, 2, 9)),
    Part("Carbon wheelset", 2, 1150, date(2027, 4, 1)),
    Part("Brake pads", 45, 18, date(2027, 1, 20)),
    Part("Rear derailleur", 9, 104.9, date(2026, 12, 30)),
    Part("Chain", 31, 29.95, date(2027, 2, 15)),
    Part("Brake rotor", 14, 42, date(2027, 1, 5)),
    Part("Saddle", 6, 65, date(2027, 3, 12)),
    Part("Brake cable", 80, 4.25, date(2027, 3, 2)),
]
FLIPPED = [
    Part("Pedals", 22, 54, date(2027, 8, 3)),
    Part("Brake lever", 7, 38.5, date(2027, 6, 21)),
    Part("Steel frame", 3, 1020, date(2028, 1, 10)),
    Part("Bar tape", 105, 9.9, date(2027, 10, 4)),
    Part("Brake hose", 16, 21, date(2027, 12, 1)),
    Part("Brake caliper", 11, 112, date(2027, 6, 8)),
]


def settle(page):
    """Let the app draw its answer to the last action, transitions included."""
    page.evaluate(
        """async () => {
            await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
            const ending = document.getAnimations()
                .filter((animation) => animation.effect.getComputedTiming().endTime < 2000);
            await Promise.allSettled(ending.map((animation) => animation.finished));
        }"""
    )


def cells(page):
    rows = page.locator("tbody tr:visible")
    expect(rows.first).to_be_visible()
    return rows.evaluate_all("rows => rows.map((row) => [...row.cells].map((c) => c.innerText))")


def shown(page):
    return [row[0] for row in cells(page) if row]


def heading(page, column):
    expect(page.locator("tbody tr:visible").first).to_be_visible()
    return page.locator("thead th").filter(has_text=column)


def click(page, column):
    button = heading(page, column).get_by_role("button")
    (button.first if button.count() else heading(page, column)).click()
    settle(page)


def search(page, text):
    page.get_by_label("Find a part").fill(text)
    settle(page)


def ascending(parts, column):
    return [part.name for part in sorted(parts, key=attrgetter(FIELDS[column]))]


def brakes(parts):
    return [part for part in parts if "Brake" in part.name]


def assert_order(page, wanted, action):
    assert shown(page) == wanted, f"After {action} the rows are {shown(page)}, not {wanted}"


def sorts(page, parts, *columns):
    verdict = None
    for column in columns:
        click(page, column)
        assert_order(page, ascending(parts, column), f"clicking {column}")
        click(page, column)
        if shown(page) != ascending(parts, column)[::-1]:
            verdict = "PARTIAL"
    return verdict


def marks_sorted_column(page):
    for column, way in [("Price", "ascending"), ("Price", "descending"), ("Part", "ascending")]:
        click(page, column)
        marks = {name: heading(page, name).get_attribute("aria-sort") for name in FIELDS}
        marked = {name: mark for name, mark in marks.items() if mark not in (None, "", "none")}
        assert marked == {column: way}, f"With {column} {way}, aria-sort marks {marked}"


def sorts_by_keyboard(page):
    for column in FIELDS:
        button = heading(page, column).get_by_role("button").first
        assert button.count() == 1, f"The {column} heading holds no button"
        assert button.evaluate("b => b.tabIndex >= 0"), f"Tab skips the {column} button"
        before = shown(page)
        button.press("Enter")
        settle(page)
        assert shown(page) != before, f"Enter on {column} leaves the order as it was"


def sorts_with_search(page, parts):
    click(page, "Price")
    search(page, "brake")
    assert_order(page, ascending(brakes(parts), "Price"), "sorting by price, then searching")
    click(page, "In stock")
    assert_order(page, ascending(brakes(parts), "In stock"), "sorting a search by stock")


def opens_unchanged(page, parts):
    wanted = [
        [name, str(stock), f"${price:,.2f}", f"{delivery:%b} {delivery.day}, {delivery.year}"]
        for name, stock, price, delivery in parts
    ]
    assert cells(page) == wanted, f"The table opens as {cells(page)}"
    search(page, "brake")
    assert_order(page, [part.name for part in brakes(parts)], "searching")


def criterion_1(page):
    return sorts(page, PARTS, "Part")


def refute_1(page):
    return sorts(page, FLIPPED, "Part")


def criterion_2(page):
    return sorts(page, PARTS, "In stock", "Price")


def refute_2(page):
    return sorts(page, FLIPPED, "In stock", "Price")


def criterion_3(page):
    return sorts(page, PARTS, "Next delivery")


def refute_3(page):
    return sorts(page, FLIPPED, "Next delivery")


def criterion_4(page):
    return marks_sorted_column(page)


def criterion_5(page):
    return sorts_by_keyboard(page)


def criterion_6(page):
    return sorts_with_search(page, PARTS)


def refute_6(page):
    return sorts_with_search(page, FLIPPED)


def criterion_7(page):
    return opens_unchanged(page, PARTS)


def refute_7(page):
    return opens_unchanged(page, FLIPPED)
