"""A user's text: tidied as a name, and kept harmless on a terminal and in a spreadsheet."""

import unicodedata

_FORMULA_STARTS = ("=", "+", "-", "@")
_INVISIBLE = dict.fromkeys(map(ord, "\0\u00ad\u200b\u2060\ufeff"))


def tidy_name(text: str) -> str:
    """One spelling for names that look alike: single plain spaces, composed accents, nothing invisible."""
    return plain_text(unicodedata.normalize("NFC", " ".join(text.translate(_INVISIBLE).split())))


def plain_text(text: str) -> str:
    r"""Spell out what a terminal would obey or UTF-8 cannot hold: a new line gives `\n`, a stray byte `\xff`."""
    return text if text.isprintable() else "".join(map(_spelled_out, text))


def _spelled_out(character: str) -> str:
    code = ord(character)
    if 0xDC80 <= code <= 0xDCFF:  # how Python holds a byte of a file name that is not UTF-8
        return f"\\x{code - 0xDC00:02x}"
    if code < 0x20 or 0x7F <= code < 0xA0 or 0xD800 <= code <= 0xDFFF or code in (0x2028, 0x2029):
        return character.encode("unicode_escape").decode()
    return character


def spreadsheet_text(text: str) -> str:
    """A user's text as a one-line cell, with an apostrophe in front where a spreadsheet would run it as a formula."""
    text = plain_text(text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def unguarded_text(cell: str) -> str:
    """Undo `spreadsheet_text`."""
    return cell[1:] if cell.startswith("'") and spreadsheet_text(cell[1:]) == cell else cell
