"""Follow every link that a viewer is offered."""

import html
import re
from urllib.parse import urljoin, urlsplit

LINK = re.compile(r'(?:href|src)="([^"]+)"')
SKIPPED = ("/static/", "/accounts/", "/examples/")


def crawl(client, starts, limit=1500):
    """Each reply and its bytes, by address. An address with two parameters is not followed."""
    found, queue = {}, list(starts)
    while queue:
        if (url := queue.pop()) in found:
            continue
        assert len(found) < limit, "The site has more pages than this test expects."
        response = client.get(url)
        content = response.getvalue()
        found[url] = response, content
        if response.get("Content-Type", "").startswith("text/html") and "&" not in url:
            for link in LINK.findall(content.decode()):
                target = urlsplit(urljoin(url, html.unescape(link)))
                if target.netloc in ("", "testserver") and not target.path.startswith(SKIPPED):
                    queue.append(target.path + (f"?{target.query}" if target.query else ""))
    return found
