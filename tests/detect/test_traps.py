from greenfly.detect.traps import shows_a_trap
from greenfly.images.read import read_photo


def test_real_boards_and_pans_are_told_from_field_photos_and_pepper_leaves(shared):
    folders = {"traps/train": True, "pans/unlabelled": True, "sorghum/train": False, "clean-leaves/train": False}
    for folder, is_trap in folders.items():
        photos = sorted((shared / "data" / folder).glob("*.jpg"))[:4]
        assert [shows_a_trap(read_photo(photo).pixels) for photo in photos] == [is_trap] * 4
