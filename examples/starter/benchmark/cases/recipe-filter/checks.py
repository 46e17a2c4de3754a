"""Checks for a cuisine filter that survives a reload."""

from collections import namedtuple

from playwright.sync_api import expect

Recipe = namedtuple("Recipe", "name cuisine minutes")

ALL = "All cuisines"
RECIPES = [
    Recipe("Black bean tacos", "Mexican", 20),
    Recipe("Chana masala", "Indian", 45),
    Recipe("Green curry", "Thai", 35),
    Recipe("Lemon linguine", "Italian", 18),
    Recipe("Mushroom risotto", "Italian", 40),
    Recipe("Papaya salad", "Thai", 15),
    Recipe("Tomato bruschetta", "Italian", 10),
    Recipe("Tortilla soup", "Mexican", 30),
]
FLIPPED = [
    Recipe("Baked beans", "Greek", 90),
    Recipe("Katsu curry", "Japanese", 40),
    Recipe("Miso soup", "Japanese", 12),
    Recipe("Potato gnocchi", "Italian", 50),
    Recipe("Spinach pie", "Greek", 60),
    Recipe("Village salad", "Greek", 10),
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


def cards(page):
    expect(page.locator("#count")).not_to_be_empty()
    return page.locator("#recipes article:visible")


def shown(page):
    return cards(page).locator("h2").all_inner_texts()


def dropdown(page):
    expect(cards(page).first).to_be_visible()
    select = page.get_by_role("combobox", name="Cuisine")
    assert select.count() == 1, 'There is no dropdown labelled "Cuisine"'
    return select


def options(page):
    return [text.strip() for text in dropdown(page).locator("option").all_text_contents()]


def pick(page, cuisine):
    assert cuisine in options(page), f"The dropdown does not offer {cuisine}"
    dropdown(page).select_option(label=cuisine)
    settle(page)


def cuisines(recipes):
    return sorted({recipe.cuisine for recipe in recipes})


def names(recipes, cuisine):
    return [recipe.name for recipe in recipes if cuisine in (ALL, recipe.cuisine)]


def offers_cuisines(page, recipes):
    offered, wanted = options(page), [ALL, *cuisines(recipes)]
    assert sorted(offered) == sorted(wanted), f"The dropdown offers {offered}, not {wanted}"
    return None if offered == wanted else "PARTIAL"


def filters(page, recipes):
    for cuisine in [*cuisines(recipes), ALL]:
        pick(page, cuisine)
        assert sorted(shown(page)) == names(recipes, cuisine), f"{cuisine} shows {shown(page)}"


def counts(page, recipes):
    verdict = None
    for cuisine in [*cuisines(recipes), ALL]:
        pick(page, cuisine)
        number = len(names(recipes, cuisine))
        text = page.locator("#count").inner_text().strip()
        assert text.startswith(f"{number} "), f'{cuisine} has {number}, but the count is "{text}"'
        if text != ("1 recipe" if number == 1 else f"{number} recipes"):
            verdict = "PARTIAL"
    return verdict


def survives_reload(page, recipes, cuisine):
    pick(page, cuisine)
    page.reload(wait_until="networkidle")
    picked = dropdown(page).evaluate("select => select.selectedOptions?.[0]?.text")
    kept = [picked == cuisine, sorted(shown(page)) == names(recipes, cuisine)]
    assert any(kept), f"After a reload the filter is {picked}, not {cuisine}"
    return None if all(kept) else "PARTIAL"


def sorts_filtered(page, recipes, cuisine):
    pick(page, cuisine)
    page.locator("#sort").select_option(label="Quickest first")
    settle(page)
    wanted = names(sorted(recipes, key=lambda recipe: recipe.minutes), cuisine)
    assert shown(page) == wanted, f"Quickest first shows {shown(page)}, not {wanted}"


def opens_unchanged(page, recipes):
    assert shown(page) == names(recipes, ALL), f"A first visit shows {shown(page)}"
    for recipe, text in zip(recipes, cards(page).all_inner_texts(), strict=False):
        for detail in (recipe.cuisine, f"{recipe.minutes} min"):
            assert detail in text, f'{recipe.name} no longer says "{detail}"'


def criterion_1(page):
    return offers_cuisines(page, RECIPES)


def refute_1(page):
    return offers_cuisines(page, FLIPPED)


def criterion_2(page):
    return filters(page, RECIPES)


def refute_2(page):
    return filters(page, FLIPPED)


def criterion_3(page):
    return counts(page, RECIPES)


def refute_3(page):
    return counts(page, FLIPPED)


def criterion_4(page):
    return survives_reload(page, RECIPES, "Thai")


def refute_4(page):
    return survives_reload(page, FLIPPED, "Japanese")


def criterion_5(page):
    return sorts_filtered(page, RECIPES, "Italian")


def refute_5(page):
    return sorts_filtered(page, FLIPPED, "Greek")


def criterion_6(page):
    return opens_unchanged(page, RECIPES)


def refute_6(page):
    return opens_unchanged(page, FLIPPED)
