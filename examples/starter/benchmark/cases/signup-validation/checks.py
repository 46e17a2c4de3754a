"""Checks for validating a sign-up form."""

import re
from collections import namedtuple

from playwright.sync_api import expect

Club = namedtuple("Club", "plans taken free minimum")

FIELDS = ["username", "email", "password"]
CLUB = Club(["Off-peak", "Anytime", "Household"], taken="slabfan", free="topout", minimum=10)
FLIPPED = Club(["Student", "Weekend"], taken="chalkbag", free="slabfan", minimum=14)
# A name that is free in both, so that a rule on names does not decide the other criteria.
VALID = {"username": "topout", "email": "topout@example.com", "password": "Granite-slab-2-overhang"}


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


def wait_for_form(page):
    expect(page.locator("#plan option").first).to_be_attached()


def submit(page, **changes):
    wait_for_form(page)
    for field, value in (VALID | changes).items():
        page.locator(f"#{field}").fill(value)
    # Leaving a field may add a message and move the button.
    page.locator("#password").blur()
    settle(page)
    page.get_by_role("button", name="Create account").click()
    settle(page)


def welcomed(page):
    return page.locator("#welcome").filter(has_text="Welcome").is_visible()


def marked(page):
    return [name for name in FIELDS if page.locator(f'#{name}[aria-invalid="true"]').count()]


def message(page, field):
    return page.locator(f"#{field}").evaluate(
        """field => (field.getAttribute("aria-describedby") ?? "").split(/\\s+/)
            .map((id) => document.getElementById(id))
            .filter((node) => node?.checkVisibility({ visibilityProperty: true }))
            .map((node) => node.innerText).join(" ").trim()"""
    )


def assert_refused(page, field, what):
    assert not welcomed(page), f"The form accepts {what}"
    assert field in marked(page), f"#{field} is not marked aria-invalid for {what}"
    assert message(page, field), f"#{field} has no visible message tied to it for {what}"


def refuses_empty(page):
    submit(page, username="", email="", password="")
    for field in FIELDS:
        assert_refused(page, field, f"an empty {field}")


def refuses_taken(page, club):
    submit(page, username=club.taken)
    assert_refused(page, "username", f"the taken name {club.taken}")
    text = message(page, "username")
    assert "taken" in text.lower(), f'"{text}" does not say that the name is taken'
    submit(page, username=club.taken.title())
    return "PARTIAL" if welcomed(page) else None


def refuses_bad_email(page):
    for email in ("topout.example.com", "topout@", "@example.com"):
        submit(page, email=email)
        assert_refused(page, "email", f"the address {email}")


def holds_minimum(page, club):
    submit(page, password=VALID["password"][: club.minimum - 1])
    assert_refused(page, "password", f"a password of {club.minimum - 1} characters")
    text = message(page, "password")
    assert re.search(rf"\b{club.minimum}\b", text), f'"{text}" does not say {club.minimum}'
    submit(page, password=VALID["password"][: club.minimum])
    assert welcomed(page), f"A password of {club.minimum} characters is refused"


def points_to_first_problem(page):
    wrong = {"email": "topout", "password": "rope"}
    submit(page, **wrong)
    assert marked(page) == list(wrong), f"The marked fields are {marked(page)}, not {list(wrong)}"
    assert page.locator("#email:focus").count() == 1, "The focus is not on the email field"
    for field, value in (VALID | wrong).items():
        assert page.locator(f"#{field}").input_value() == value, f"The {field} typed is gone"


def clears_when_fixed(page):
    submit(page, email="", password="rope")
    assert_refused(page, "email", "an empty email")
    complaint = message(page, "email")
    page.locator("#email").press_sequentially(VALID["email"])
    settle(page)
    assert "email" not in marked(page), "The email field is still marked after it is fixed"
    assert message(page, "email") != complaint, f'"{complaint}" stays after the email is fixed'
    assert_refused(page, "password", "a short password, once the email is fixed")


def signs_up_as_before(page, club):
    wait_for_form(page)
    assert not marked(page), f"The form opens with {marked(page)} marked as wrong"
    plans = page.locator("#plan option").evaluate_all("all => all.map((option) => option.value)")
    assert plans == club.plans, f"The plans are {plans}, not {club.plans}"
    page.locator("#plan").select_option(club.plans[1])
    submit(page, username=club.free)
    assert welcomed(page), f"Valid details with the free name {club.free} are refused"
    text = page.locator("#welcome").inner_text()
    assert f"Welcome, {club.free}. You are on the {club.plans[1]} plan." in text, (
        f'The welcome reads "{text}"'
    )


def criterion_1(page):
    return refuses_empty(page)


def criterion_2(page):
    return refuses_taken(page, CLUB)


def refute_2(page):
    return refuses_taken(page, FLIPPED)


def criterion_3(page):
    return refuses_bad_email(page)


def criterion_4(page):
    return holds_minimum(page, CLUB)


def refute_4(page):
    return holds_minimum(page, FLIPPED)


def criterion_5(page):
    return points_to_first_problem(page)


def criterion_6(page):
    return clears_when_fixed(page)


def criterion_7(page):
    return signs_up_as_before(page, CLUB)


def refute_7(page):
    return signs_up_as_before(page, FLIPPED)
