"""Tell a page that drew something from a blank one."""

from io import BytesIO

from PIL import Image

from grading.browser.visit import Visit

FEW_WORDS = 5
_HAS_A_BOX = """[...document.querySelectorAll('body *')].slice(0, 2000).some(element => {
    const box = element.getBoundingClientRect();
    return box.width > 0 && box.height > 0;
})"""


def has_rendered(visit: Visit) -> bool:
    """Few words only raise the suspicion: a game or a chart on a canvas may have none."""
    text = visit.text()
    if text.startswith("[could not be read"):
        return False
    if len(text.split()) >= FEW_WORDS:
        return True
    if not (text.strip() or visit.page.evaluate(_HAS_A_BOX)):
        return False
    with Image.open(BytesIO(visit.screenshot())) as picture:
        return picture.getcolors(maxcolors=1) is None
