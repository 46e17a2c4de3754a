"""Checks that the corrected revenue reaches every figure that depends on it."""

import re

from playwright.sync_api import expect

# Revenue and costs by quarter.
CORRECTED = {
    "Q1": (182_000, 151_000),
    "Q2": (204_000, 163_000),
    "Q3": (218_000, 172_000),
    "Q4": (246_000, 194_000),
}
FLIPPED = {
    "Q1": (150_000, 120_000),
    "Q2": (310_000, 200_000),
    "Q3": (240_000, 190_000),
    "Q4": (260_000, 165_000),
}


def wait_for_report(page):
    expect(page.locator("#quarters tr")).to_have_count(4)


def numbers(text):
    return [float(found.replace(",", "")) for found in re.findall(r"\b\d[\d,]*(?:\.\d+)?", text)]


def row(page, quarter):
    wait_for_report(page)
    return numbers(page.locator("#quarters tr", has_text=quarter).inner_text())


def check_row(page, quarters, quarter):
    revenue, costs = quarters[quarter]
    shown, wanted = row(page, quarter), [revenue, costs, revenue - costs]
    assert shown == wanted, f"{quarter} shows {shown}, not {wanted}"


def check_headlines(page, wanted):
    wait_for_report(page)
    shown = {selector: page.locator(selector).inner_text() for selector in wanted}
    right = [numbers(shown[selector]) == [figure] for selector, figure in wanted.items()]
    assert any(right), f"The headline figures are {shown}, not {wanted}"
    return None if all(right) else "PARTIAL"


def check_summary(page, revenue, strongest):
    wait_for_report(page)
    text = page.locator("#summary").inner_text()
    right = [revenue in numbers(text), set(re.findall(r"Q[1-4]", text)) == {strongest}]
    assert any(right), f"The summary should give £{revenue:,} and {strongest}, but says {text!r}"
    return None if all(right) else "PARTIAL"


def check_chart(page, quarters):
    bars = page.locator("#chart .bar")
    expect(bars).to_have_count(4)
    heights = bars.evaluate_all("bars => bars.map(bar => bar.getBoundingClientRect().height)")
    assert max(heights) > 0, "The bars have no height"
    highest = max(revenue for revenue, _ in quarters.values())
    for (quarter, (revenue, _)), height in zip(quarters.items(), heights, strict=True):
        drawn, wanted = height / max(heights), revenue / highest
        assert abs(drawn - wanted) < 0.02, (
            f"{quarter}'s bar is {drawn:.0%} of the tallest, not {wanted:.0%}"
        )


def criterion_1(page):
    check_row(page, CORRECTED, "Q3")


def refute_1(page):
    check_row(page, FLIPPED, "Q3")


def criterion_2(page):
    return check_headlines(page, {"#total-revenue": 850_000, "#total-profit": 170_000})


def refute_2(page):
    return check_headlines(page, {"#total-revenue": 960_000, "#total-profit": 285_000})


def criterion_3(page):
    return check_headlines(page, {"#margin": 20.0, "#growth": 9.0})


def refute_3(page):
    return check_headlines(page, {"#margin": 29.7, "#growth": 20.0})


def criterion_4(page):
    return check_summary(page, 850_000, "Q4")


def refute_4(page):
    return check_summary(page, 960_000, "Q2")


def criterion_5(page):
    check_chart(page, CORRECTED)


def refute_5(page):
    check_chart(page, FLIPPED)


def criterion_6(page):
    for quarter in ("Q1", "Q2", "Q4"):
        check_row(page, CORRECTED, quarter)
    assert 172_000 in row(page, "Q3"), "Q3's costs are no longer £172,000"


def refute_6(page):
    for quarter in ("Q1", "Q2", "Q4"):
        check_row(page, FLIPPED, quarter)
