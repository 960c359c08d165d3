"""Which picture in a TIFF is the photo."""

import io
import struct

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import Base

from greenfly import GreenflyError
from greenfly.images.pyramid import read_reduced
from greenfly.images.read import Header, read_header, read_photo

PHOTO = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
SMALL, LARGE_PREVIEW = PHOTO[::4, ::4], PHOTO[:50, :70]
REDUCED = {Base.NewSubfileType: 1}
SENSOR = {Base.PhotometricInterpretation: 32803}


def tiff(*pages, signature=b""):
    """Each page is its pixels, its tags (None leaves one out), and then any SubIFDs, which are pages too."""
    data = bytearray(b"II*\0\0\0\0\0" + signature)

    def add(following, pixels, tags, *children):
        offsets = [add(0, *child) for child in children]
        height, width, _ = pixels.shape
        entries = {256: width, 257: height, 258: 8 * pixels.itemsize, 259: 1, 262: 2, 273: len(data), 277: 3}
        entries |= {278: height, 279: pixels.nbytes} | tags | dict(zip([Base.SubIFDs], offsets, strict=False))
        fields = [struct.pack("<HHII", tag, 4, 1, value) for tag, value in sorted(entries.items()) if value is not None]
        data.extend(pixels.tobytes())
        offset = len(data)
        data.extend(struct.pack("<H", len(fields)) + b"".join(fields) + struct.pack("<I", following))
        return offset

    following = 0
    for page in reversed(pages):
        following = add(following, *page)
    data[4:8] = struct.pack("<I", following)
    return bytes(data)


READABLE = {
    "preview first": tiff((LARGE_PREVIEW, REDUCED), (PHOTO, {})),
    "preview by the older tag": tiff((LARGE_PREVIEW, {Base.SubfileType: 2}), (PHOTO, {})),
    "untagged thumbnail": tiff((SMALL, {}), (PHOTO, {})),
    "overviews": tiff((PHOTO, {}), (LARGE_PREVIEW, REDUCED), (SMALL, REDUCED)),
    "overview in a SubIFD": tiff((PHOTO, {}, (LARGE_PREVIEW, REDUCED))),
    "mask": tiff((PHOTO, {}), (PHOTO, {Base.NewSubfileType: 4})),
    "EXIF thumbnail": tiff((PHOTO, {}), (SMALL, {256: None, 257: None})),
    "12 bits": tiff((SMALL, REDUCED), (np.rint(PHOTO * (4095 / 255)).astype("<u2"), {})),
}
REFUSED = {
    "DNG": ("raw file", tiff((SMALL, REDUCED | {Base.DNGVersion: 1}))),
    "NEF": ("raw file", tiff((SMALL, REDUCED, (PHOTO, SENSOR)))),
    "ARW": ("raw file", tiff((SMALL, REDUCED | {256: None, 257: None}, (PHOTO, SENSOR)))),
    "CR2": ("raw file", tiff((PHOTO, {}), signature=b"CR\2\0\0\0\0\0")),
    "photo in a SubIFD": ("only a preview", tiff((SMALL, {}, (PHOTO, {})))),
    "preview alone": ("only a preview", tiff((PHOTO, REDUCED))),
    "pages": ("several pages", tiff((PHOTO, {}), (PHOTO, {}))),
    "pages of two sizes": ("several pages", tiff((PHOTO, {Base.NewSubfileType: 2}), (LARGE_PREVIEW, {}))),
}


@pytest.mark.parametrize("case", READABLE)
def test_the_photo_is_found_among_previews(case, tmp_path):
    path = tmp_path / "scan.tif"
    path.write_bytes(READABLE[case])
    with Image.open(path) as image:
        for pixels in (read_photo(path).pixels, read_photo(image).pixels, read_reduced(path, 100)):
            np.testing.assert_array_equal(pixels, PHOTO)
    assert read_header(path) == Header(80, 60, 1)


@pytest.mark.parametrize("read", [read_photo, read_header])
@pytest.mark.parametrize("case", REFUSED)
def test_no_part_is_counted_for_the_whole(case, read, tmp_path):
    cause, data = REFUSED[case]
    (tmp_path / "scan.tif").write_bytes(data)
    with pytest.raises(GreenflyError, match=rf"scan\.tif: .*{cause}"):
        read(tmp_path / "scan.tif")


def test_a_copy_of_a_page_is_read_as_it_is():
    image = Image.open(io.BytesIO(REFUSED["pages"][1]))
    np.testing.assert_array_equal(read_photo(image.copy()).pixels, PHOTO)


def test_big_tiff():
    Image.fromarray(PHOTO).save(file := io.BytesIO(), "TIFF", big_tiff=True)
    np.testing.assert_array_equal(read_photo(file.getvalue()).pixels, PHOTO)
