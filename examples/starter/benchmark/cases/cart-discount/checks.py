"""Checks for discount codes in a basket. Amounts are in cents."""

import re
from collections import namedtuple
from urllib.parse import urljoin

from playwright.sync_api import expect

Code = namedtuple("Code", "text percent minimum")
Basket = namedtuple("Basket", "quantity subtotal")
# `small` is the basket as it opens, below the minimum of `bulk_code`. `large` holds more of `item`
# and is above it.
Shop = namedtuple("Shop", "item small large shipping code bulk_code unknown_code")

SHOP = Shop(
    item="Speckled mug",
    small=Basket(quantity=2, subtotal=8100),
    large=Basket(quantity=4, subtotal=11700),
    shipping=650,
    code=Code("GLAZE10", percent=10, minimum=0),
    bulk_code=Code("STUDIO20", percent=20, minimum=10000),
    unknown_code="FREEPOTS",
)
FLIPPED = Shop(
    item="Espresso cup",
    small=Basket(quantity=3, subtotal=8000),
    large=Basket(quantity=9, subtotal=15200),
    shipping=800,
    code=Code("FIRING15", percent=15, minimum=0),
    bulk_code=Code("STUDIO20", percent=25, minimum=14000),
    unknown_code="GLAZE10",
)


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


def text_of(page, selector):
    expect(page.locator("#total")).not_to_be_empty()
    return " ".join(page.locator(f"{selector}:visible").all_inner_texts())


def shows(page, selector, cents):
    return f"{cents / 100:.2f}" in re.findall(r"\d+\.\d\d", text_of(page, selector))


def assert_amount(page, selector, cents):
    assert shows(page, selector, cents), (
        f'{selector} shows "{text_of(page, selector)}", not ${cents / 100:.2f}'
    )


def assert_order(page, shop, basket, code=None):
    discount = basket.subtotal * code.percent // 100 if code else 0
    assert_amount(page, "#total", basket.subtotal - discount + shop.shipping)
    if code:
        assert_amount(page, "#discount", discount)


def apply(page, text):
    expect(page.locator("#total")).not_to_be_empty()
    field = page.get_by_role("textbox", name="Discount code")
    assert field.count() == 1, 'There is no field labelled "Discount code"'
    field.fill(text)
    page.get_by_role("button", name="Apply").click()
    settle(page)


def fill_basket(page, shop, basket):
    field = page.get_by_label(f"Quantity of {shop.item}")
    field.fill(str(basket.quantity))
    field.blur()
    settle(page)


def discounts(page, shop):
    apply(page, shop.code.text)
    assert_order(page, shop, shop.small, shop.code)


def forgives_typing(page, shop):
    total = shop.small.subtotal * (100 - shop.code.percent) // 100 + shop.shipping
    apply(page, shop.code.text.lower())
    accepted = [shows(page, "#total", total)]
    # The request leaves it open whether an applied code is remembered.
    page.context.clear_cookies()
    page.evaluate("localStorage.clear(); sessionStorage.clear()")
    page.goto(urljoin(page.url, "/"))
    apply(page, f"  {shop.code.text} ")
    accepted.append(shows(page, "#total", total))
    assert any(accepted), f"{shop.code.text} is refused both in lower case and with spaces"
    return None if all(accepted) else "PARTIAL"


def refuses_unknown(page, shop):
    apply(page, shop.unknown_code)
    message = text_of(page, "#code-message")
    assert "unknown code" in message.lower(), f'{shop.unknown_code} gets the message "{message}"'
    assert_order(page, shop, shop.small)


def holds_minimum(page, shop):
    apply(page, shop.bulk_code.text)
    assert_order(page, shop, shop.small)
    message, dollars = text_of(page, "#code-message"), shop.bulk_code.minimum // 100
    assert re.search(rf"\b{dollars}\b", message), f'"{message}" does not name ${dollars}'
    fill_basket(page, shop, shop.large)
    apply(page, shop.bulk_code.text)
    assert_order(page, shop, shop.large, shop.bulk_code)
    fill_basket(page, shop, shop.small)
    assert_order(page, shop, shop.small)


def follows_quantity(page, shop):
    apply(page, shop.code.text)
    fill_basket(page, shop, shop.large)
    assert_order(page, shop, shop.large, shop.code)


def replaces_code(page, shop):
    fill_basket(page, shop, shop.large)
    for code in (shop.bulk_code, shop.code):
        apply(page, code.text)
        assert_order(page, shop, shop.large, code)


def adds_up_as_before(page, shop):
    assert_order(page, shop, shop.small)
    fill_basket(page, shop, shop.large)
    assert_amount(page, "#subtotal", shop.large.subtotal)
    assert_amount(page, "#shipping", shop.shipping)
    assert_order(page, shop, shop.large)


def criterion_1(page):
    return discounts(page, SHOP)


def refute_1(page):
    return discounts(page, FLIPPED)


def criterion_2(page):
    return forgives_typing(page, SHOP)


def refute_2(page):
    return forgives_typing(page, FLIPPED)


def criterion_3(page):
    return refuses_unknown(page, SHOP)


def refute_3(page):
    return refuses_unknown(page, FLIPPED)


def criterion_4(page):
    return holds_minimum(page, SHOP)


def refute_4(page):
    return holds_minimum(page, FLIPPED)


def criterion_5(page):
    return follows_quantity(page, SHOP)


def refute_5(page):
    return follows_quantity(page, FLIPPED)


def criterion_6(page):
    return replaces_code(page, SHOP)


def refute_6(page):
    return replaces_code(page, FLIPPED)


def criterion_7(page):
    return adds_up_as_before(page, SHOP)


def refute_7(page):
    return adds_up_as_before(page, FLIPPED)
