import pytest

from greenfly.core.kinds import aphid_count, has_kinds, insect_count, is_aphid, is_insect, is_mummy, is_winged

NAMES = {
    "wingless": "aphid, Aphids, NYMPHS, adult, wingless, apterous, apterae, non-winged aphid, green peach aphid, "
    "aphid_nymph, aphid (green), 2nd instar, Myzus persicae, Aphis gossypii adult, blackfly, "
    "cotton aphid (Aphis gossypii)",
    "winged": "winged, Alates, alatae, winged aphid, aphid-winged, winged adults, alate Rhopalosiphum padi",
    "mummy": "mummy, Mummies, aphid mummy, mummified aphid, parasitized aphids, black mummy, empty mummy",
    "other insect": "insect, dead, dead aphid, aphid (dead), aphid midge, aphid lion, whitefly nymph, ladybird adult, "
    "winged ant, thrips, Aphidius colemani, Aphidoletes, non-aphid, not an aphid, "
    "parasitised whitefly, green, 蚜, dust louse",
    "no insect": "background, _background_, skin, Cast skins, aphid skin, nymph exuviae, cluster, aphid colony, "
    "cluster of aphids, aphid eggs, debris, not an insect",
}


@pytest.mark.parametrize("what", NAMES)
def test_a_name_tells_what_it_is(what):
    expected = (what in ("wingless", "winged"), what == "winged", what == "mummy", what != "no insect")
    found = {
        name: (is_aphid(name), is_winged(name), is_mummy(name), is_insect(name)) for name in NAMES[what].split(", ")
    }
    assert {name: answers for name, answers in found.items() if answers != expected} == {}


def test_counts_add_up_by_kind():
    counts = {"aphid": 1, "insect": 2, "winged": 4, "nymph": 8, "mummy": 16, "whitefly": 32, "skin": 64}
    assert (aphid_count(counts), insect_count(counts)) == (13, 63)
    assert has_kinds(counts)
    assert not has_kinds(["aphid", "mummy"])
