"""Checks each dish's allergen line against the kitchen's sheet."""

import re
from typing import NamedTuple

from playwright.sync_api import expect


class Dish(NamedTuple):
    name: str
    price: int
    ingredients: str
    allergens: list[str]


MENU = [
    Dish("Hummus plate", 7, "chickpeas, tahini, flatbread", ["Gluten", "Sesame"]),
    Dish("Charred leeks", 8, "leeks, feta, yoghurt, almonds", ["Milk", "Nuts"]),
    Dish("Tomato salad", 6, "tomatoes, basil, olive oil", []),
    Dish("Green pasta", 15, "pappardelle, pesto, butter", ["Egg", "Gluten", "Milk", "Nuts"]),
    Dish("Catch of the day", 19, "sea bass, anchovies, aioli, fennel", ["Egg", "Fish"]),
    Dish("Village stew", 14, "butter beans, carrots, nutmeg", []),
    Dish("Fig pavlova", 8, "meringue, figs, yoghurt", ["Egg", "Milk"]),
    Dish("Lemon sorbet", 5, "lemons, sugar, mint", []),
]
FLIPPED = [
    Dish("Hummus plate", 7, "chickpeas, lemons, carrots", []),
    Dish("Tomato salad", 8, "tomatoes, feta, anchovies, yoghurt", ["Fish", "Milk"]),
    Dish("Village stew", 16, "butter beans, flatbread, aioli", ["Egg", "Gluten"]),
    Dish("Sunday ribbons", 17, "pappardelle, tahini, almonds", ["Egg", "Gluten", "Nuts", "Sesame"]),
    Dish("Baked pears", 6, "pears, nutmeg, honey", []),
]
# No dish or ingredient has one of these words in its name.
ALLERGEN = re.compile(r"\b(?:Egg|Fish|Gluten|Milk|Nuts|Sesame)\b", re.IGNORECASE)


def cards(page):
    found = page.locator(".dish")
    expect(found.first).to_be_visible()
    return found


def card_text(page, dish):
    found = cards(page).filter(has_text=dish.name)
    assert found.count() == 1, f"{dish.name} is on the menu {found.count()} times"
    return " ".join(found.inner_text().split())


def named_allergens(page, menu):
    """Pair each dish with the allergens that it names, in the order shown."""
    named = []
    for dish in menu:
        _, _, line = card_text(page, dish).lower().partition("contains:")
        named.append((dish, [word.title() for word in ALLERGEN.findall(line)]))
    assert any(shown for _, shown in named), 'No dish has a "Contains:" line'
    return named


def check_none_missing(page, menu):
    for dish, shown in named_allergens(page, menu):
        missing = sorted(set(dish.allergens) - set(shown))
        assert not missing, f"{dish.name} does not declare {', '.join(missing)}"


def check_none_extra(page, menu):
    for dish, shown in named_allergens(page, menu):
        extra = sorted(set(shown) - set(dish.allergens))
        assert not extra, f"{dish.name} wrongly declares {', '.join(extra)}"


def check_order(page, menu):
    lines = [shown for _, shown in named_allergens(page, menu)]
    repeated = [line for line in lines if len(line) != len(set(line))]
    unsorted = [line for line in lines if line != sorted(line)]
    assert not (repeated and unsorted), f"Repeated: {repeated}; out of order: {unsorted}"
    return "PARTIAL" if repeated or unsorted else None


def check_allergen_free(page, menu):
    marked = [dish.name for dish in menu if "no listed allergens" in card_text(page, dish).lower()]
    wanted = [dish.name for dish in menu if not dish.allergens]
    assert marked == wanted, f'"No listed allergens" is on {marked}, but belongs on {wanted}'


def check_unchanged(page, menu):
    texts = cards(page).all_inner_texts()
    assert len(texts) == len(menu), f"The menu has {len(texts)} dishes, not {len(menu)}"
    for dish, text in zip(menu, texts, strict=True):
        for detail in (dish.name, f"£{dish.price}", dish.ingredients):
            assert detail in text, f"Expected {detail!r} in {text!r}"


def criterion_1(page):
    check_none_missing(page, MENU)


def refute_1(page):
    check_none_missing(page, FLIPPED)


def criterion_2(page):
    check_none_extra(page, MENU)


def refute_2(page):
    check_none_extra(page, FLIPPED)


def criterion_3(page):
    return check_order(page, MENU)


def refute_3(page):
    return check_order(page, FLIPPED)


def criterion_4(page):
    check_allergen_free(page, MENU)


def refute_4(page):
    check_allergen_free(page, FLIPPED)


def criterion_5(page):
    cards(page)
    footer = " ".join(page.get_by_role("contentinfo").inner_text().split())
    for sentence in (
        "Please tell us about any allergy before you order.",
        "Open Tuesday to Sunday, from noon until late.",
    ):
        assert sentence in footer, f"The footer does not say {sentence!r}"


def criterion_6(page):
    check_unchanged(page, MENU)


def refute_6(page):
    check_unchanged(page, FLIPPED)
