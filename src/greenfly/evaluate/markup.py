"""Text on a page."""

import html

from greenfly.core.files import plain_text


def text(words: object) -> str:
    """Whatever a user has named stays text."""
    return html.escape(plain_text(str(words)))


def key(entries: dict[str, str]) -> str:
    """A legend, from names and their colours."""
    items = (f'<span><i style="background:{colour}"></i>{text(name)}</span>' for name, colour in entries.items())
    return f'<p class="key">{"".join(items)}</p>'
