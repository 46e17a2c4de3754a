"""Checks that the schedule follows the chosen time zone."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from playwright.sync_api import expect


class Session(NamedTuple):
    title: str
    room: str
    start: str

    def local(self, hours_ahead):
        return datetime.fromisoformat(self.start) + timedelta(hours=hours_ahead)


ZONES = ["UTC", "New York", "Kolkata", "Tokyo"]
# New York's clocks change on the Sunday morning of both events.
SESSIONS = [
    Session("Opening the stacks", "Main stage", "2027-03-13T09:00Z"),
    Session("Catalogues that people can search", "Workshop room", "2027-03-13T13:30Z"),
    Session("Lending tools and seeds", "Main stage", "2027-03-13T17:00Z"),
    Session("Scanning on a small budget", "Workshop room", "2027-03-14T10:00Z"),
    Session("Story time over video", "Reading room", "2027-03-14T14:15Z"),
    Session("Closing questions", "Main stage", "2027-03-14T19:00Z"),
]
FLIPPED = [
    Session("Welcome back", "Main stage", "2027-11-06T11:20Z"),
    Session("Mending old maps", "Workshop room", "2027-11-06T16:45Z"),
    Session("A library on wheels", "Reading room", "2027-11-07T12:10Z"),
    Session("Plans for next year", "Main stage", "2027-11-07T20:30Z"),
]


def items(page):
    found = page.locator("#schedule").get_by_role("listitem")
    expect(found.first).to_be_visible()
    return found


def item(page, session):
    found = items(page).filter(has_text=session.title)
    assert found.count() == 1, f"{session.title!r} is listed {found.count()} times"
    return found


def picker(page):
    items(page)
    found = page.get_by_role("combobox", name="Time zone")
    assert found.count() == 1, 'There is no single select labelled "Time zone"'
    return found


def option(page, zone):
    found = picker(page).locator("option", has_text=re.compile(rf"^\s*{zone}"))
    assert found.count() == 1, f"The select offers {zone} {found.count()} times"
    return found


def choose(page, zone):
    before = items(page).first.text_content()
    picker(page).select_option(index=option(page, zone).evaluate("option => option.index"))
    expect(items(page).first).not_to_have_text(before)


def wrong_times(page, sessions, hours_ahead):
    problems = []
    for session in sessions:
        text, wanted = item(page, session).inner_text(), f"{session.local(hours_ahead):%H:%M}"
        if wanted not in text:
            problems.append(f"{' '.join(text.split())!r} should start at {wanted}")
    return problems


def check_times(page, sessions, hours_ahead):
    problems = wrong_times(page, sessions, hours_ahead)
    assert not problems, "; ".join(problems)


def check_days(page, sessions, hours_ahead):
    for session in sessions:
        heading = item(page, session).locator("xpath=preceding::h2[1]").inner_text()
        day = session.local(hours_ahead)
        assert str(day.day) in re.findall(r"\d+", heading), (
            f"{session.title!r} is under {heading!r}, not {day:%A %d %B}"
        )


def check_clock_change(page, saturday, sunday):
    choose(page, "New York")
    problems = [wrong_times(page, *saturday), wrong_times(page, *sunday)]
    assert not all(problems), "; ".join(problems[0] + problems[1])
    return "PARTIAL" if any(problems) else None


def check_remembered(page, sessions):
    choose(page, "Tokyo")
    page.reload(wait_until="networkidle")
    assert option(page, "Tokyo").evaluate("option => option.selected"), "A reload forgets Tokyo"
    check_times(page, sessions, 9)


def check_first_visit(page, sessions):
    assert items(page).count() == len(sessions), f"Expected {len(sessions)} sessions"
    for session, text in zip(sessions, items(page).all_inner_texts(), strict=False):
        assert session.title in text, f"Expected {session.title!r} in place of {text!r}"
        assert session.room in text, f"{session.title!r} has lost its room"
    check_times(page, sessions, 0)
    check_days(page, sessions, 0)


def criterion_1(page):
    for zone in ZONES:
        option(page, zone)


def refute_1(page):
    for zone in [*ZONES, "Nairobi"]:
        option(page, zone)


def criterion_2(page):
    choose(page, "Kolkata")
    check_times(page, SESSIONS, 5.5)


def refute_2(page):
    choose(page, "Kolkata")
    check_times(page, FLIPPED, 5.5)


def criterion_3(page):
    return check_clock_change(page, (SESSIONS[:3], -5), (SESSIONS[3:], -4))


def refute_3(page):
    return check_clock_change(page, (FLIPPED[:2], -4), (FLIPPED[2:], -5))


def criterion_4(page):
    choose(page, "Tokyo")
    check_days(page, SESSIONS, 9)


def refute_4(page):
    choose(page, "Tokyo")
    check_days(page, FLIPPED, 9)


def criterion_5(page):
    for zone in ("Tokyo", "New York"):
        choose(page, zone)
        note = page.locator("#zone-note").inner_text()
        assert zone in note, f"With {zone} chosen, the note says {note!r}"


def criterion_6(page):
    check_remembered(page, SESSIONS)


def refute_6(page):
    check_remembered(page, FLIPPED)


def criterion_7(page):
    check_first_visit(page, SESSIONS)


def refute_7(page):
    check_first_visit(page, FLIPPED)
