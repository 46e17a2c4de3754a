"""Checks for client-side routes with deep links."""

from collections import namedtuple
from urllib.parse import urljoin, urlsplit

from playwright.sync_api import expect

Note = namedtuple("Note", "slug title opening")

START = "Pick a note"
HEADER_COLOUR = "rgb(31, 101, 96)"
NOTES = [
    Note("watering", "Watering in a dry spell", "Water before nine"),
    Note("compost", "Turning the compost", "Fork the left bay"),
    Note("seed-swap", "Spring seed swap", "Bring seeds in paper envelopes"),
    Note("tool-shed", "Looking after the tools", "Brush off the soil"),
    Note("slugs", "Keeping slugs off", "Lay boards between the rows"),
]
FLIPPED = [
    Note("frost", "Before the first frost", "Drain the hoses"),
    Note("garlic", "Planting garlic", "Set the cloves a hand apart"),
    Note("leaf-mould", "Bagging autumn leaves", "Fill the wire cages"),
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


def entries(page):
    return page.locator("#notes").locator("a, button")


def path(page):
    return urlsplit(page.evaluate("location.href")).path.rstrip("/")


def reading(page):
    return " ".join(page.locator("#note:visible").all_inner_texts())


def choose(page, note):
    entries(page).filter(has_text=note.title).click()
    expect(page.locator("#note")).to_contain_text(note.opening)
    settle(page)


def follow(page, note):
    choose(page, note)
    assert path(page) == f"/notes/{note.slug}", f'"{note.title}" opens at {page.url}'


def visit(page, slug):
    page.goto(urljoin(page.url, f"/notes/{slug}"), wait_until="networkidle")
    settle(page)


def assert_reading(page, words, action):
    assert words in reading(page), f'{action} shows "{" ".join(reading(page).split())}"'


def links(page, notes):
    expect(entries(page).first).to_be_visible()
    page.evaluate("window.sameDocument = true")
    for note in notes:
        link = page.locator("#notes").get_by_role("link", name=note.title)
        assert link.count() == 1, f'"{note.title}" is not a link'
        target = link.evaluate("link => link.pathname ?? ''").rstrip("/")
        assert target == f"/notes/{note.slug}", f'"{note.title}" links to "{target}"'
        follow(page, note)
    return None if page.evaluate("window.sameDocument") else "PARTIAL"


def opens_directly(page, notes):
    note = notes[2]
    visit(page, note.slug)
    assert_reading(page, note.opening, f"Opening /notes/{note.slug}")
    page.reload(wait_until="networkidle")
    settle(page)
    assert_reading(page, note.opening, f"Reloading /notes/{note.slug}")
    colour = page.locator("header").first.evaluate("h => getComputedStyle(h).backgroundColor")
    return None if colour == HEADER_COLOUR else "PARTIAL"


def keeps_history(page, notes):
    first, second = notes[:2]
    follow(page, first)
    follow(page, second)
    for name, step, words in [
        ("Back", page.go_back, first.opening),
        ("Back to the start", page.go_back, START),
        ("Forward", page.go_forward, first.opening),
    ]:
        step()
        expect(page.locator("#note"), f'{name} does not show "{words}"').to_contain_text(words)


def reports_missing(page, notes, slug):
    visit(page, slug)
    text = page.locator("body").inner_text()
    assert "note not found" in text.lower(), f'/notes/{slug} does not say "Note not found"'
    for note in notes:
        assert note.title in text, f'/notes/{slug} does not list "{note.title}"'


def names_tab(page, notes):
    clicked, visited = notes[:2]
    choose(page, clicked)
    named = [clicked.title in page.title()]
    visit(page, visited.slug)
    named.append(visited.title in page.title())
    assert any(named), f'The tab reads "{page.title()}" at /notes/{visited.slug}'
    return None if all(named) else "PARTIAL"


def reads_as_before(page, notes):
    expect(entries(page).first).to_be_visible()
    listed = entries(page).all_inner_texts()
    assert listed == [note.title for note in notes], f"The list shows {listed}"
    assert_reading(page, START, "The start page")
    choose(page, notes[1])
    assert_reading(page, notes[1].title, f'Choosing "{notes[1].title}"')
    current = page.locator('#notes [aria-current]:not([aria-current="false"])').all_inner_texts()
    assert current == [notes[1].title], f"The list marks {current} as current"


def criterion_1(page):
    return links(page, NOTES)


def refute_1(page):
    return links(page, FLIPPED)


def criterion_2(page):
    return opens_directly(page, NOTES)


def refute_2(page):
    return opens_directly(page, FLIPPED)


def criterion_3(page):
    return keeps_history(page, NOTES)


def refute_3(page):
    return keeps_history(page, FLIPPED)


def criterion_4(page):
    return reports_missing(page, NOTES, "beekeeping")


def refute_4(page):
    return reports_missing(page, FLIPPED, "compost")


def criterion_5(page):
    return names_tab(page, NOTES)


def refute_5(page):
    return names_tab(page, FLIPPED)


def criterion_6(page):
    return reads_as_before(page, NOTES)


def refute_6(page):
    return reads_as_before(page, FLIPPED)
