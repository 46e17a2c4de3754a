"""Follow every link that a viewer is offered."""

import html
import re
from urllib.parse import urljoin, urlsplit

LINK = re.compile(r'(?:href|src)="([^"]+)"')
SKIPPED = ("/static/", "/accounts/", "/examples/")


def crawl(client, starts, limit=1500):
    """Replies and their bytes, by address. Of a path's long queries, only one is followed."""
    found, queue, followed = {}, list(starts), set()
    while queue:
        if (url := queue.pop()) in found:
            continue
        assert len(found) < limit, "The site has more pages than this test expects."
        response = client.get(url)
        content = response.getvalue()
        found[url] = response, content
        view = url.partition("?")[0] + "?&" if "&" in url else url
        if response.get("Content-Type", "").startswith("text/html") and view not in followed:
            followed.add(view)
            for link in LINK.findall(content.decode()):
                target = urlsplit(urljoin(url, html.unescape(link)))
                if target.netloc in ("", "testserver") and not target.path.startswith(SKIPPED):
                    queue.append(target.path + (f"?{target.query}" if target.query else ""))
    return found
