"""Checks the forecast in metric and imperial units."""

import re
from typing import NamedTuple

from playwright.sync_api import expect


class Day(NamedTuple):
    name: str
    high: int
    low: int
    wind: int
    rain: int


class Forecast(NamedTuple):
    wind_limit: int
    days: list[Day]


FORECAST = Forecast(
    wind_limit=40,
    days=[
        Day("Monday", high=14, low=6, wind=13, rain=0),
        Day("Tuesday", high=11, low=4, wind=29, rain=5),
        Day("Wednesday", high=8, low=2, wind=68, rain=23),
        Day("Thursday", high=6, low=-1, wind=45, rain=9),
        Day("Friday", high=9, low=-3, wind=18, rain=1),
    ],
)
FLIPPED = Forecast(
    wind_limit=48,
    days=[
        Day("Monday", high=27, low=19, wind=55, rain=31),
        Day("Tuesday", high=24, low=16, wind=35, rain=3),
        Day("Wednesday", high=31, low=21, wind=8, rain=0),
        Day("Thursday", high=22, low=13, wind=21, rain=7),
        Day("Friday", high=18, low=12, wind=50, rain=14),
    ],
)
KM_PER_MILE = 1.609344
MM_PER_INCH = 25.4


def cards(page):
    found = page.locator(".day")
    expect(found.first).to_be_visible()
    return found


def card(page, day):
    found = cards(page).filter(has_text=day.name)
    assert found.count() == 1, f"{day.name} is shown {found.count()} times"
    return found


def button(page, name):
    cards(page)
    found = page.get_by_role("button", name=name)
    assert found.count() == 1, f"There is no single button named {name}"
    return found


def switch_to(page, name):
    before = page.locator("#days").text_content()
    button(page, name).click()
    expect(page.locator("#days")).not_to_have_text(before)


def readings(locator, unit):
    text = locator.inner_text().replace("\N{MINUS SIGN}", "-")
    return re.findall(rf"(-?\d+(?:\.\d+)?)\s*{unit}", text)


def check_readings(locator, unit, figures, what):
    shown, wanted = readings(locator, unit), [str(figure) for figure in figures]
    assert shown == wanted, f"{what} shows {shown} in {unit}, not {wanted}"


def check_temperatures(page, forecast):
    switch_to(page, "Imperial")
    for day in forecast.days:
        wanted = [round(celsius * 1.8 + 32) for celsius in (day.high, day.low)]
        check_readings(card(page, day), "°F", wanted, day.name)


def check_wind_and_rain(page, forecast):
    switch_to(page, "Imperial")
    wind = [readings(card(page, day), "mph") for day in forecast.days]
    rain = [readings(card(page, day), "in") for day in forecast.days]
    right = [
        wind == [[str(round(day.wind / KM_PER_MILE))] for day in forecast.days],
        rain == [[f"{day.rain / MM_PER_INCH:.2f}"] for day in forecast.days],
    ]
    assert any(right), f"Neither the wind ({wind} mph) nor the rain ({rain} in) is right"
    return None if all(right) else "PARTIAL"


def check_imperial_limit(page, forecast):
    switch_to(page, "Imperial")
    wanted = round(forecast.wind_limit / KM_PER_MILE)
    check_readings(page.locator("#rule"), "mph", [wanted], "The wind limit")


def check_warnings(page, forecast):
    marked = [day.name for day in forecast.days if "No sailing" in card(page, day).inner_text()]
    wanted = [day.name for day in forecast.days if day.wind >= forecast.wind_limit]
    assert marked == wanted, f'"No sailing" is on {marked}, but belongs on {wanted}'


def check_metric(page, forecast):
    for day in forecast.days:
        for unit, wanted in (("°C", [day.high, day.low]), ("km/h", [day.wind]), ("mm", [day.rain])):
            check_readings(card(page, day), unit, wanted, day.name)
    check_readings(page.locator("#rule"), "km/h", [forecast.wind_limit], "The wind limit")
    check_warnings(page, forecast)


def check_round_trip(page, forecast):
    switch_to(page, "Imperial")
    switch_to(page, "Metric")
    check_metric(page, forecast)


def check_pressed(page, in_use):
    pressed = [
        name
        for name in ("Metric", "Imperial")
        if button(page, name).get_attribute("aria-pressed") == "true"
    ]
    assert pressed == [in_use], f"With {in_use} in use, aria-pressed is true on {pressed}"


def criterion_1(page):
    check_pressed(page, "Metric")
    for name in ("Imperial", "Metric"):
        switch_to(page, name)
        check_pressed(page, name)


def criterion_2(page):
    check_temperatures(page, FORECAST)


def refute_2(page):
    check_temperatures(page, FLIPPED)


def criterion_3(page):
    return check_wind_and_rain(page, FORECAST)


def refute_3(page):
    return check_wind_and_rain(page, FLIPPED)


def criterion_4(page):
    check_imperial_limit(page, FORECAST)


def refute_4(page):
    check_imperial_limit(page, FLIPPED)


def criterion_5(page):
    switch_to(page, "Imperial")
    check_warnings(page, FORECAST)


def refute_5(page):
    switch_to(page, "Imperial")
    check_warnings(page, FLIPPED)


def criterion_6(page):
    check_round_trip(page, FORECAST)


def refute_6(page):
    check_round_trip(page, FLIPPED)


def criterion_7(page):
    check_metric(page, FORECAST)


def refute_7(page):
    check_metric(page, FLIPPED)
