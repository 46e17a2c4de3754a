"""Tell a page that drew something from a blank one."""

from io import BytesIO

from playwright.sync_api import Error, Page

FEW_WORDS = 5
_CONTENT = """() => {
    const hasBox = element => {
        const box = element.getBoundingClientRect();
        return box.width > 0 && box.height > 0;
    };
    const some = selector => [...document.querySelectorAll(selector)].slice(0, 2000).some(hasBox);
    const words = (document.body?.innerText ?? '').slice(0, 10000).match(/\\S+/g)?.length ?? 0;
    return [words, some('body *'), some('canvas, video, input, textarea, [contenteditable]')];
}"""


def has_rendered(page: Page) -> bool:
    """Few words only raise the suspicion: a game or a chart on a canvas may have none."""
    words, has_box, _ = _content(page)
    return words >= FEW_WORDS or ((words > 0 or has_box) and _has_two_colours(page))


def is_blank(page: Page) -> bool:
    """Whether the page has yet to show anything. An empty canvas or field counts as something."""
    words, has_box, has_control = _content(page)
    return not (words or has_control or (has_box and _has_two_colours(page)))


def _content(page: Page) -> tuple[int, bool, bool]:
    try:
        words, has_box, has_control = page.evaluate(_CONTENT)
        return int(words), bool(has_box), bool(has_control)
    except (Error, TypeError, ValueError):
        # The page is on its way to another, or has replaced what the script calls.
        return 0, False, False


def _has_two_colours(page: Page) -> bool:
    # Most tasks never get here, and need not pay for the import.
    from PIL import Image

    with Image.open(BytesIO(page.screenshot(timeout=0, caret="initial"))) as picture:
        return picture.getcolors(maxcolors=1) is None
