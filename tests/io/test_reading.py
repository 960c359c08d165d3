"""Text, numbers, dates and names as Excel, loggers and people write them."""

from datetime import UTC, datetime

import pytest

from greenfly.errors import GreenflyError
from greenfly.io.dates import parse_moment, parse_moment_column
from greenfly.io.documents import read_text, read_xml, reading
from greenfly.io.numbers import parse_number, parse_number_column, parse_optional_number
from greenfly.io.tables import read_table
from greenfly.io.text import tidy_name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "é",
        "°C",
        "puceron ailé\n",
        "Time;Temp °C\r\n10:00;21,5\r\n",
        "PAR (µmol/m²/s)\n300",
        "a,3\n" * 2000 + "Århus",
    ],
    ids=lambda text: ascii(text[-12:]),
)
def test_text_keeps_its_letters(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.csv") == text


def test_what_is_no_text_is_refused_by_name(tmp_path):
    (file := tmp_path / "a.csv").write_bytes(b"a\x81\x8d")
    with pytest.raises(GreenflyError, match=r"a\.csv: .*save it as UTF-8"), reading(file):
        read_text(file)


def test_excels_unicode_text(tmp_path):
    (tmp_path / "a.txt").write_bytes("Place\tTemp\xa0°C\r\nSerre é\t21,5\r\n".encode("utf-16"))
    table = read_table(tmp_path / "a.txt", lambda columns: "place" in columns)
    assert table.rows == {2: {"place": "Serre é", "temp °c": "21,5"}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("declared", ["", "UTF-8", "ISO-8859-1"])
def test_xml_that_was_saved_again_under_its_old_declaration(tmp_path, declared, encoding):
    declaration = f'<?xml version="1.0" encoding="{declared}"?>' if declared else ""
    (tmp_path / "a.xml").write_bytes(f"{declaration}<name>ailé</name>".encode(encoding))
    assert read_xml(tmp_path / "a.xml").text == "ailé"


@pytest.mark.parametrize(
    ("written", "value"),
    [
        (3, 3),
        (" 1e3 ", 1000),
        ("40,500", 40.5),
        ("1,040.5", 1040.5),
        ("1.040,5", 1040.5),
        ("\u22121\xa0040,5", -1040.5),
    ],
)
def test_one_number(written, value):
    assert parse_number(written) == value


@pytest.mark.parametrize("written", [None, "", "NA", "nan"])
def test_a_missing_number(written):
    assert parse_optional_number(written) is None
    with pytest.raises(ValueError, match="number"):
        parse_number(written)


@pytest.mark.parametrize("written", ["inf", "1e999", "about 3", [1]])
def test_what_is_no_number(written):
    with pytest.raises(ValueError, match="is not a number"):
        parse_optional_number(written)


def test_a_column_shows_its_decimal_mark():
    assert parse_number_column({2: "1,200", 3: "4.5"}) == {2: 1200, 3: 4.5}
    with pytest.raises(ValueError, match=r"line 2: 1,200 could be 1\.2 or 1200"):
        parse_number_column({2: "1,200", 3: "4"})


@pytest.mark.parametrize(
    "written",
    [
        "2026-06-14T10:00:05.5Z",
        "2026-06-14 10:00:05.5 UTC",
        "2026/06/14 12:00:05,5+02:00",
        "14 Jun 2026 7:00:05.5 am -03",
    ],
)
def test_one_moment_keeps_its_offset(written):
    assert parse_moment(written) == datetime(2026, 6, 14, 10, 0, 5, 500_000, UTC)


@pytest.mark.parametrize("written", ["04/06/2026 10:00", "46187", "10:00"])
def test_one_moment_is_never_guessed(written):
    with pytest.raises(ValueError, match="is not a time"):
        parse_moment(written)


def test_a_column_of_moments_is_in_the_local_time_that_is_written():
    moments = parse_moment_column({2: "04/06/2026 23:30:00.5+02:00", 3: "14/06/2026", 4: "46187,5"}, None)
    assert moments == {2: datetime(2026, 6, 4, 23, 30), 3: datetime(2026, 6, 14), 4: datetime(2026, 6, 14, 12)}


def test_names_that_look_alike_are_one():
    assert tidy_name(" Serre\xa0 e\u0301\u200b\0") == "Serre é"
