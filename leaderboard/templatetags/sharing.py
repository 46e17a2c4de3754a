"""What pages need in order to be shared."""

from django import template

from leaderboard.exports import links, wording

register = template.Library()
register.filter("headline", wording.headline)
register.filter("origin", wording.origin)
register.filter("row_caveats", wording.row_caveats)
register.filter("source", wording.source)
register.filter("source_beside_mark", lambda entry: wording.source(entry, marked=True))
register.filter("board_query", links.board_query_of)
register.filter("row_path", links.row_path_of)
register.filter("board_path", links.board_path_of)
