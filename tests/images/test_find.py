from pathlib import Path

import pytest

from greenfly.images.find import OUTPUT_MARKER, find_photos


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def found(*paths):
    return [path.as_posix() for path in find_photos(paths)]


def test_folders_are_searched_in_order_of_name():
    photos = ["a/IMG_1.jpg", "a/deep/x.HEIC", "b.JPG", "c/IMG_1.jpg", "d.jpg/e.Tiff", "蚜虫/Blattläuse 1.JPG"]
    make(*reversed(photos), "notes.txt")
    assert found(".") == photos


def test_files_come_as_given_and_once():
    make("a/1.jpg", "a/2.jpg", "scan")
    assert found("scan", "a/2.jpg", "a", "a/../a/1.jpg", Path("a").resolve()) == ["scan", "a/2.jpg", "a/1.jpg"]


def test_system_files_are_skipped_even_when_a_shell_names_them():
    make("a.jpg", "._a.jpg", ".DS_Store", "Thumbs.db", ".cache/b.jpg", "__MACOSX/c.jpg", "@eaDir/a.jpg/thumb.jpg")
    assert found(".") == found("._a.jpg", ".DS_Store", "Thumbs.db", "a.jpg") == ["a.jpg"]
    assert found(".cache") == [".cache/b.jpg"]


def test_overlays_are_not_photos():
    make("a.jpg", f"out/{OUTPUT_MARKER}", "out/a.jpg", "out/plot/b.jpg")
    assert found(".") == ["a.jpg"]


def test_links_are_followed_but_not_in_circles():
    make("a/1.jpg", "b/2.jpg")
    for link, target in {"a/loop": ".", "a/more": "../b", "a/same.jpg": "1.jpg"}.items():
        Path(link).symlink_to(target)
    assert found("a") == ["a/1.jpg", "a/more/2.jpg"]


def test_what_cannot_be_reached_is_yielded_for_the_reader_to_report(monkeypatch):
    make("a/locked/1.jpg", "a/z.jpg")
    Path("a/card").symlink_to("unmounted")
    iterdir = Path.iterdir

    def refuse(path):
        if path.name == "locked":
            raise PermissionError
        return iterdir(path)

    monkeypatch.setattr(Path, "iterdir", refuse)
    assert found("absent", "a") == ["absent", "a/card", "a/locked", "a/z.jpg"]
