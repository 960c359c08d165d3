import io
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from greenfly import GreenflyError
from greenfly.images import formats
from greenfly.images.read import Header, read_header, read_photo

RGB = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 17, 3), np.uint8), (83, 61))
IMAGE = Image.fromarray(RGB)


def encoded(kind, image=IMAGE, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def by_pillow(data):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def assert_reads_as(expected, data, folder):
    """From a path with the wrong suffix, from bytes, from a PIL image and from the array."""
    path = folder / "photo.JPG"
    path.write_bytes(data)
    with Image.open(path) as image:
        for source in (path, data, image, expected):
            pixels = read_photo(source).pixels
            np.testing.assert_array_equal(pixels, expected, strict=True)
            assert pixels.flags.c_contiguous
    header = read_header(path)
    assert (header.height, header.width) == expected.shape[:2]
    return header


@pytest.fixture(params=["small", "large"])
def _both_sizes(request, monkeypatch):
    """Also send small pictures down the path that large ones take."""
    if request.param == "large":
        monkeypatch.setattr(formats, "_LARGE_PIXELS", 0)
        monkeypatch.setattr(formats, "_STRIP_PIXELS", 600)


@pytest.mark.usefixtures("_both_sizes")
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_every_orientation_comes_upright(kind, orientation, tmp_path):
    data = encoded(kind, exif=turned(orientation))
    assert assert_reads_as(by_pillow(data), data, tmp_path).orientation == orientation


def test_png_exif_after_the_pixels(tmp_path):
    data = encoded("PNG")
    data = data[:-12] + png_chunk(b"eXIf", turned(6).tobytes()[6:]) + data[-12:]
    assert_reads_as(np.rot90(RGB, -1), data, tmp_path)


@pytest.mark.usefixtures("_both_sizes")
@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *(("JPEG", "RGB", {"subsampling": level}) for level in range(3)),
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "RGB", {"keep_rgb": True}),
        ("MPO", "RGB", {"save_all": True, "append_images": [IMAGE.rotate(180)]}),
        *(("JPEG", mode, {}) for mode in ("L", "CMYK")),
        *(("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGBA")),
        *(("TIFF", mode, {"compression": "tiff_lzw"}) for mode in ("L", "P", "RGB", "RGBA", "CMYK")),
        ("BMP", "RGB", {}),
        ("AVIF", "RGB", {}),
    ],
)
def test_formats_match_pillow(kind, mode, options, tmp_path):
    data = encoded(kind, IMAGE.convert(mode), **options)
    assert_reads_as(by_pillow(data), data, tmp_path)


@pytest.mark.usefixtures("_both_sizes")
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_16_bit_files_match_their_8_bit_twin(suffix, grey, bits, tmp_path):
    twin = RGB[..., [0, 0, 0]] if grey else RGB
    deep = np.rint(twin * ((2**bits - 1) / 255)).astype(np.uint16)
    assert_reads_as(twin, cv2.imencode(suffix, deep[..., 0] if grey else deep[..., ::-1])[1].tobytes(), tmp_path)


@pytest.mark.usefixtures("_both_sizes")
def test_transparent_parts_are_white(tmp_path):
    rgba, expected = np.array(IMAGE.convert("RGBA")), RGB.copy()
    rgba[:20, :, 3], expected[:20] = 0, 255
    assert_reads_as(expected, encoded("PNG", Image.fromarray(rgba)), tmp_path)


@pytest.mark.usefixtures("_both_sizes")
@pytest.mark.parametrize("band", [0, 20, RGB[..., 1].astype(int) * 2 - 100], ids=["empty", "even", "infrared"])
@pytest.mark.parametrize("kind", ["PNG", "TIFF", "premultiplied"])
def test_a_fourth_band_that_is_no_mask_is_left_out(kind, band, tmp_path):
    image = Image.fromarray(np.dstack([RGB, np.broadcast_to(np.clip(band, 0, 255), RGB.shape[:2]).astype(np.uint8)]))
    data = encoded("PNG" if kind == "PNG" else "TIFF", image)
    if kind == "premultiplied":
        data = data.replace(struct.pack("<HHIH", 338, 3, 1, 2), struct.pack("<HHIH", 338, 3, 1, 1))
        assert Image.open(io.BytesIO(data)).tag_v2[338] == (1,)
    assert_reads_as(RGB, data, tmp_path)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_four_bands_of_12_bits(suffix, tmp_path):
    deep = np.rint(RGB[..., [2, 1, 0, 1]] * (4095 / 255)).astype(np.uint16)
    assert_reads_as(RGB, cv2.imencode(suffix, deep)[1].tobytes(), tmp_path)


def test_one_pixel(tmp_path):
    data = encoded("JPEG", IMAGE.resize((1, 1)), exif=turned(6))
    assert_reads_as(by_pillow(data), data, tmp_path)


@pytest.mark.parametrize(
    "quirk",
    [
        lambda data: data + b"motion photo" * 50,
        lambda data: data[:-2],
        lambda data: data[:-2] + bytes(40) + data[-2:],
        lambda data: data.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1),
        lambda data: data.replace(b"\x03\x11\x00\x3f\x00", b"\x03\x11\x00\x00\x00", 1),
    ],
    ids=["trailer", "no end marker", "padding", "stray bytes", "zeros in the scan header"],
)
def test_harmless_jpeg_quirks_read(quirk):
    data = encoded("JPEG")
    assert quirk(data) != data
    np.testing.assert_array_equal(read_photo(quirk(data)).pixels, by_pillow(data))


@pytest.mark.usefixtures("_both_sizes")
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.95])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "AVIF")),
        ("JPEG", {"progressive": True}),
        ("JPEG", {"restart_marker_rows": 1}),
    ],
)
def test_a_truncated_photo_is_an_error(kind, options, kept, tmp_path):
    data = encoded(kind, **options)
    path = tmp_path / "cut.jpg"
    path.write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(GreenflyError, match=r"cut\.jpg: "):
        read_photo(path)


@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(5000)], ids=["end marker", "zeros"])
def test_a_truncated_jpeg_that_was_patched_up_is_an_error(ending):
    with pytest.raises(GreenflyError, match="cut short"):
        read_photo(encoded("JPEG")[:-400] + ending)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("quirk", [b"", b"\0\0\0"], ids=["alone", "behind a harmless quirk"])
def test_a_jpeg_with_a_hole_is_an_error(quirk, options):
    data = encoded("JPEG", **options).replace(b"\xff\xdb", quirk + b"\xff\xdb", 1)
    with pytest.raises(GreenflyError, match="damaged"):
        read_photo(data[:-700] + data[-400:])


@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lacks_only_part_of_its_last_block_is_an_error(options):
    data = encoded("JPEG", **options)
    with pytest.raises(GreenflyError, match="damaged"):
        read_photo(data[:-6] + data[-2:])


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_quirky_jpeg_with_other_jpegs_before_and_after_it_reads(options):
    thumbnail = encoded("JPEG", IMAGE.resize((16, 16)))
    data = encoded("JPEG", comment=thumbnail, **options)
    quirky = data[:-2] + bytes(40) + b"\xff" + data[-2:] + thumbnail
    np.testing.assert_array_equal(read_photo(quirky).pixels, by_pillow(data))


def test_a_progressive_jpeg_without_its_last_scan_is_an_error():
    data = encoded("JPEG", progressive=True)
    with pytest.raises(GreenflyError, match="cut short"):
        read_photo(data[: data.rindex(b"\xff\xc4")])


@pytest.mark.parametrize("read", [read_photo, read_header])
@pytest.mark.parametrize(
    ("name", "cause"),
    [("empty.jpg", "empty"), ("text.jpg", "not a photo"), ("absent.jpg", "no such file"), ("", "folder|permitted")],
)
def test_errors_name_the_file_and_the_cause(read, name, cause, tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "text.jpg").write_text("<html>Not found</html>")
    with pytest.raises(GreenflyError, match=f": .*({cause})") as error:
        read(tmp_path / name)
    assert str(error.value).startswith(str(tmp_path / name))


@pytest.mark.parametrize(
    ("source", "cause"),
    [(RGB / 255, "float64"), (RGB[..., 0], "shape"), (RGB.T, "shape"), (RGB[:0], "no pixels"), (["a.jpg"], "list")],
)
def test_wrong_values_are_explained(source, cause):
    with pytest.raises(GreenflyError, match=cause):
        read_photo(source)


def test_the_name_is_the_path_as_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "蚜虫").mkdir()
    IMAGE.save("蚜虫/Blattläuse 1.JPG")
    assert read_photo("./蚜虫/Blattläuse 1.JPG").name == "./蚜虫/Blattläuse 1.JPG"
    assert read_photo(RGB).name is None


def test_an_absurd_header_is_refused_with_the_limit():
    data = encoded("PNG")
    header = png_chunk(b"IHDR", struct.pack(">II", 100_000, 100_000) + data[24:29])
    with pytest.raises(GreenflyError, match=r"100,000 x 100,000 .* 500 megapixels"):
        read_photo(data[:8] + header + data[33:])


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_pillows_own_size_limit_is_left_alone(kind, mode, monkeypatch):
    data = encoded(kind, IMAGE.convert(mode))
    monkeypatch.setattr(formats, "_LARGE_PIXELS", 1000)
    monkeypatch.setattr(formats, "_STRIP_PIXELS", 600)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert read_photo(data).pixels.shape == RGB.shape
    assert Image.MAX_IMAGE_PIXELS == 1000


def run(script, path):
    return subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_a_large_scan_takes_little_more_than_one_copy(suffix, tmp_path):
    path = tmp_path / f"scan{suffix}"
    cv2.imwrite(str(path), np.full((6000, 6000, 3), 250, np.uint8))
    script = """
import sys
from greenfly.images.read import read_photo
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
before = peak()
size = read_photo(sys.argv[1]).pixels.nbytes
print((peak() - before) / size)
"""
    assert float(run(script, path)) < 1.7


def test_an_upright_jpeg_imports_nothing_slow(tmp_path):
    IMAGE.save(tmp_path / "a.jpg")
    script = "import sys, greenfly.images.read as r; r.read_photo(sys.argv[1]); print(*sys.modules)"
    assert not {"cv2", "pi_heif"} & set(run(script, tmp_path / "a.jpg").split())


def test_threads_agree():
    files = [encoded(kind, exif=turned(turn)) for kind in ("JPEG", "PNG", "TIFF") for turn in range(1, 9)] * 3
    with ThreadPoolExecutor(8) as pool:
        for data, photo in zip(files, pool.map(read_photo, files), strict=True):
            np.testing.assert_array_equal(photo.pixels, by_pillow(data))


def test_a_real_rotated_jpeg(shared):
    path = shared / "data/camera/rotated-trap.jpg"
    assert read_header(path) == Header(3456, 5184, 6)
    assert np.array_equal(read_photo(path).pixels, by_pillow(path.read_bytes()))


def test_a_real_heic(shared):
    import pi_heif

    path = shared / "data/camera/phone.HEIC"
    photo = read_photo(path)
    stored = pi_heif.open_heif(path)
    profiles = io.BytesIO(stored.info["icc_profile"]), ImageCms.createProfile("sRGB")
    expected = ImageCms.profileToProfile(Image.fromarray(np.asarray(stored)), *profiles)  # from Display P3
    assert cv2.absdiff(photo.pixels, np.asarray(expected)).max() <= 1
    assert (read_header(path), photo.taken) == (Header(3024, 4032, 1), "2022-02-16T12:55:41+01:00")
    with pytest.raises(GreenflyError, match="cut short"):
        read_photo(path.read_bytes()[:-1000])
    with pytest.raises(GreenflyError, match="cut short"):
        read_photo(pi_heif.HeifImageFile(io.BytesIO(path.read_bytes()[:-1000])))
