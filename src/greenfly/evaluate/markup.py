"""The parts of a page that runs no script and loads nothing."""

import html
from collections.abc import Iterable, Sequence
from pathlib import Path

from greenfly.io.text import plain_text

OPENING = '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="greenfly">'


def page_html(title: str, body: Iterable[str], wide: bool = False) -> str:
    style = Path(__file__).with_name("report.css").read_text("utf-8")
    return (
        f'{OPENING}<meta name="viewport" content="width=device-width, initial-scale=1"><title>{text(title)}</title>'
        f'<style>{style}</style></head><body class="{"wide" if wide else ""}"><h1>{text(title)}</h1>{"".join(body)}'
        "</body></html>\n"
    )


def table_html(table: Sequence[Sequence[str]]) -> str:
    rows = (
        "<tr>" + "".join(f"<{tag}>{text(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th"] + ["td"] * len(table), table, strict=False)
    )
    return f'<div class="table"><table>{"".join(rows)}</table></div>'


def text(words: object) -> str:
    """Whatever a user has named stays text."""
    return html.escape(plain_text(str(words)))


def key(entries: dict[str, str]) -> str:
    """A legend, from names and their colours."""
    items = (f'<span><i style="background:{colour}"></i>{text(name)}</span>' for name, colour in entries.items())
    return f'<p class="key">{"".join(items)}</p>'
