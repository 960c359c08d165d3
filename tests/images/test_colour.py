"""Embedded colour profiles, with LittleCMS as the oracle."""

import io
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from greenfly.images import colour
from greenfly.images.pyramid import read_reduced
from greenfly.images.read import read_photo

IMAGE = Image.fromarray(cv2.resize(np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8), (256, 192)))
D50 = (0.9642, 1, 0.8249)


def fixed(*values):
    return b"".join(struct.pack(">i", round(value * 65536)) for value in values)


def gamma(power):
    return b"para" + bytes(8) + fixed(power)


def icc(space, tags, kind=b"mntr", connection=b"XYZ "):
    tags = tags | {b"wtpt": b"XYZ " + bytes(4) + fixed(*D50)}
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, data in tags.items():
        table += name + struct.pack(">II", start + len(body), len(data))
        body += data
    header = struct.pack(">I4xI", start + len(body), 0x04000000) + kind + space + connection + bytes(12) + b"acsp"
    return (header.ljust(68, b"\0") + fixed(*D50)).ljust(128, b"\0") + table + body


def rgb_profile(colorants, curve):
    tags = {
        bytes([name]) + b"XYZ": b"XYZ " + bytes(4) + fixed(*xyz) for name, xyz in zip(b"rgb", colorants, strict=True)
    }
    return icc(b"RGB ", tags | dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), curve))


def press_profile():
    """A table of the 16 mixtures of full inks, in Lab."""
    c, m, y, k = np.indices((2, 2, 2, 2)).reshape(4, -1)
    lab = np.column_stack([255 * 0.6**c * 0.55**m * 0.9**y * 0.2**k, 128 - 35 * c + 65 * m, 128 - 45 * c + 85 * y])
    ramp = bytes(range(256))
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + fixed(*np.eye(3).flat) + 4 * ramp
    return icc(b"CMYK", {b"A2B0": table + lab.astype(np.uint8).tobytes() + 3 * ramp}, b"prtr", b"Lab ")


SRGB_CURVE = b"para" + bytes(4) + b"\0\3\0\0" + fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
SRGB_COLORANTS = ((0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141))
P3_COLORANTS = ((0.51512, 0.2412, -0.00105), (0.29198, 0.69225, 0.04189), (0.1571, 0.06657, 0.78407))
ADOBE_COLORANTS = ((0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457))
BT2020_COLORANTS = ((0.67348, 0.27904, -0.00193), (0.16567, 0.67535, 0.02998), (0.12505, 0.04561, 0.79684))
PROFILES = {
    "Display P3": ("RGB", rgb_profile(P3_COLORANTS, SRGB_CURVE)),
    "Adobe RGB": ("RGB", rgb_profile(ADOBE_COLORANTS, gamma(563 / 256))),
    "linear sRGB": ("RGB", rgb_profile(SRGB_COLORANTS, gamma(1))),
    "grey": ("L", icc(b"GRAY", {b"kTRC": gamma(1.8)})),
    "press": ("CMYK", press_profile()),
}


def encoded(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def assert_converted(pixels, stored, profile):
    flags = ImageCms.Flags.NONE if stored.mode == "CMYK" else ImageCms.Flags.NOOPTIMIZE
    srgb = ImageCms.createProfile("sRGB")
    expected = np.asarray(ImageCms.profileToProfile(stored, io.BytesIO(profile), srgb, outputMode="RGB", flags=flags))
    assert cv2.absdiff(expected, np.asarray(stored.convert("RGB"))).mean() > 3
    assert cv2.absdiff(expected, pixels).mean() < 0.25
    assert cv2.absdiff(expected, pixels).max() <= 3


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
@pytest.mark.parametrize("name", PROFILES)
def test_profiles_are_applied_by_every_reader(name, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(colour, "_STRIP_PIXELS", 9000)
    mode, profile = PROFILES[name]
    path = tmp_path / "photo"
    path.write_bytes(encoded(IMAGE.convert(mode), kind, icc_profile=profile, subsampling=0))
    pixels = read_photo(path).pixels
    with Image.open(path) as image:
        np.testing.assert_array_equal(read_photo(image).pixels, pixels)
        assert_converted(pixels, image, profile)
    halved = cv2.resize(pixels, (128, 96), interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(read_reduced(path, 128), halved).mean() < 1


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "AVIF"])
def test_display_p3_in_other_formats(kind):
    profile = PROFILES["Display P3"][1]
    data = encoded(IMAGE, kind, icc_profile=profile)
    assert_converted(read_photo(data).pixels, Image.open(io.BytesIO(data)), profile)


@pytest.mark.parametrize("name", ["Display P3", "Adobe RGB"])
def test_cameras_profiles_take_the_quick_way(name, monkeypatch):
    data = encoded(IMAGE, "JPEG", icc_profile=PROFILES[name][1])
    first = read_photo(data).pixels
    monkeypatch.delattr(ImageCms.ImageCmsTransform, "apply")
    np.testing.assert_array_equal(read_photo(data).pixels, first)


@pytest.mark.parametrize(("primaries", "colorants"), [(1, None), (9, BT2020_COLORANTS), (12, P3_COLORANTS)])
@pytest.mark.parametrize("kind", ["HEIC", "AVIF"])
def test_a_colour_space_given_by_its_code(kind, primaries, colorants):
    from pi_heif import HeifImageFile

    data = Path(__file__).with_name("colours.heic").read_bytes() if kind == "HEIC" else encoded(IMAGE, "AVIF")
    data = data.replace(b"nclx\0\1", b"nclx\0" + bytes([primaries]))
    stored = (HeifImageFile if kind == "HEIC" else Image.open)(io.BytesIO(data))
    if colorants:
        assert_converted(read_photo(data).pixels, stored, rgb_profile(colorants, SRGB_CURVE))
    else:
        np.testing.assert_array_equal(read_photo(data).pixels, np.asarray(stored))


@pytest.mark.parametrize(
    "profile",
    [
        ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
        rgb_profile(SRGB_COLORANTS, SRGB_CURVE),
        PROFILES["Display P3"][1][:200],
        b"not a profile",
        PROFILES["grey"][1],
        PROFILES["press"][1],
    ],
    ids=["sRGB", "another maker's sRGB", "cut short", "nonsense", "for grey", "for inks"],
)
def test_other_profiles_leave_the_pixels_exact(profile):
    np.testing.assert_array_equal(read_photo(encoded(IMAGE, "PNG", icc_profile=profile)).pixels, np.asarray(IMAGE))
