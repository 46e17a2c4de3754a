from playwright.sync_api import expect


def criterion_1(page):
    assert "Total: $5.75" in page.inner_text("body")


def refute_1(page):
    assert "Total: $7.10" in page.inner_text("body")


def criterion_2(page):
    expect(page.get_by_role("listitem")).to_have_count(2)
