import io

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from greenfly.core.result import Position
from greenfly.images.read import read_photo

MOMENT = {Base.DateTimeOriginal: "2026:06:04 09:12:40"}
FIX = {
    GPS.GPSLatitudeRef: "N",
    GPS.GPSLatitude: (51, 59, 24),
    GPS.GPSLongitudeRef: "E",
    GPS.GPSLongitude: (4, 12, 36),
}


def block(times=MOMENT, gps=FIX):
    exif = Image.Exif()
    exif[Base.Orientation], exif[IFD.Exif], exif[IFD.GPSInfo] = 6, times, gps
    return exif.tobytes()


def encoded(exif, kind="JPEG"):
    file = io.BytesIO()
    Image.new("RGB", (8, 4)).save(file, kind, exif=exif)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_time_and_place_come_from_every_format(kind):
    data = encoded(block(), kind)
    for photo in (read_photo(data), read_photo(Image.open(io.BytesIO(data)))):
        assert (photo.taken, photo.position) == ("2026-06-04T09:12:40", Position(51.99, 4.21))


@pytest.mark.parametrize(
    ("times", "taken"),
    [
        (MOMENT | {Base.OffsetTimeOriginal: "-03:30"}, "2026-06-04T09:12:40-03:30"),
        (MOMENT | {Base.OffsetTimeOriginal: "   :  "}, "2026-06-04T09:12:40"),
        ({Base.DateTimeDigitized: "2026:06:04 09:12:41"}, "2026-06-04T09:12:41"),
        ({Base.DateTimeOriginal: "0000:00:00 00:00:00"}, None),
        ({Base.DateTimeOriginal: "yesterday"}, None),
        ({}, None),
    ],
)
def test_taken(times, taken):
    assert read_photo(encoded(block(times=times))).taken == taken


@pytest.mark.parametrize(
    ("gps", "position"),
    [
        (FIX | {GPS.GPSLatitudeRef: "S", GPS.GPSLongitudeRef: "W"}, Position(-51.99, -4.21)),
        (FIX | {GPS.GPSLongitude: (0, 0, 0)}, Position(51.99, 0)),
        (FIX | {GPS.GPSStatus: "V"}, None),
        (FIX | {GPS.GPSLatitude: (IFDRational(0, 0),) * 3}, None),
        (FIX | {GPS.GPSLatitude: (0, 0, 0), GPS.GPSLongitude: (0, 0, 0)}, None),
        (FIX | {GPS.GPSLatitude: (95, 0, 0)}, None),
        (FIX | {GPS.GPSLatitudeRef: ""}, None),
        ({}, None),
    ],
)
def test_position(gps, position):
    assert read_photo(encoded(block(gps=gps))).position == position


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_broken_exif_never_stops_a_read(kind):
    rng = np.random.default_rng(0)
    for _ in range(150):
        broken = np.frombuffer(block(), np.uint8).copy()
        broken[rng.integers(6, len(broken), 5)] = rng.integers(0, rng.choice([13, 256]), 5)
        assert read_photo(encoded(broken[: rng.integers(7, 2 * len(broken))].tobytes(), kind)).pixels.size == 96
