"""What a label stands for, told from its name, so that a model's labels and a person's are read alike."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import TypeVar

APHID, CLUSTER, BACKGROUND = "aphid", "cluster", "background"
"""`APHID` is the label for an aphid of no stated kind. `BACKGROUND` marks what must not be counted."""
APHIDS, ALL_APHIDS = "aphids", "all aphids"
"""What the sum of all kinds is called. The second serves where a label has the first for its name."""

Number = TypeVar("Number", int, float)

_APHID = re.compile(r"aphid|aphide|aphididae|(green|black)fl(y|ie)")
_GENUS = re.compile(
    r"\w*(aphi|siphum|siphon|myzu)|aulacorthum|brachycaudu|brevicoryne|eriosoma|metopolophium|nasonovia"
)
_MORE_GENERA = {"hyalopteru", "phorodon", "sipha", "sitobion", "toxoptera", "uroleucon"}
_WINGED = {"winged", "alate", "alata", "alatae"}
_FORMS = _WINGED | {"wingless", "unwinged", "apterous", "aptera", "apterae", "nymph", "instar", "adult"}
_QUALIFIERS = {
    *("live", "alive", "living", "healthy", "young", "old", "juvenile", "immature", "male", "female", "other"),
    *("small", "medium", "large", "big", "early", "late", "first", "second", "third", "fourth", "st", "nd", "rd", "th"),
    *("green", "black", "brown", "red", "pink", "yellow", "grey", "gray", "white", "golden", "dark", "pale"),
    *("form", "morph", "stage", "n", "l"),
}
_MUMMY = {"mummy", "mummie", "mummified", "parasitised", "parasitized"}
_EMPTIED = {"empty", "emerged", "hatched", "intact"}
_DEAD = {"dead", "killed", "cadaver", "corpse"}
_NEGATIONS = {"no", "non", "not"}
_NO_INSECT = {
    *(BACKGROUND, CLUSTER, "colony", "colonie", "skin", "exuvia", "exuviae", "exuvium", "moult", "molt", "egg"),
    *("honeydew", "damage", "debri", "dirt", "dust", "speck", "droplet", "mould", "mold"),
}


@lru_cache(1024)
def is_aphid(label: str) -> bool:
    """A live one: `aphid`, `Nymphs`, `green peach aphid`, `Aphis fabae`; not `aphid midge` or `whitefly nymph`."""
    words = _words(label)
    if not is_insect(label) or set(words) & (_MUMMY | _DEAD):
        return False
    return _names_aphid(words) if _subject(words) else bool(set(words) & _FORMS)


def is_winged(label: str) -> bool:
    """A live, winged aphid."""
    return is_aphid(label) and bool(set(_words(label)) & _WINGED)


def is_mummy(label: str) -> bool:
    """An aphid that a wasp has parasitised."""
    words = _words(label)
    rest = [word for word in words if word not in _MUMMY | _EMPTIED | _DEAD]
    return bool(set(words) & _MUMMY) and (not _subject(rest) or _names_aphid(rest))


def is_insect(label: str) -> bool:
    """Dead or alive. Any name is taken for one but those of skins, dirt, clusters and the like."""
    words = _words(label)
    # An English name ends in what it names, and a `dust louse` is no dust.
    subject = _subject(words)
    if subject and (subject[-1] in _NO_INSECT or (_names_aphid(subject) and subject[0] in _NO_INSECT)):
        return False
    return not (set(words) & _NEGATIONS and "insect" in words)


def aphid_labels(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(is_aphid, labels))


def has_kinds(labels: Iterable[str]) -> bool:
    """Whether the aphid count is more than the count of the label `aphid`."""
    return any(label != APHID for label in aphid_labels(labels))


def aphid_count(counts: Mapping[str, Number]) -> Number:
    """Live aphids of all kinds, from counts by label."""
    return sum(count for label, count in counts.items() if is_aphid(label))


def aphid_key(labels: Collection[str]) -> str | None:
    """What the aphid count is called in tables and ranges. It is the label itself if that is the only plain one."""
    kinds = aphid_labels(labels)
    if not kinds or (len(kinds) == 1 and kinds[0].lower() in (APHID, APHIDS)):
        return next(iter(kinds), None)
    return ALL_APHIDS if APHIDS in map(str.lower, labels) else APHIDS


def with_aphids(counts: Mapping[str, int]) -> dict[str, int]:
    """Counts by label, led by the sum of the kinds of aphid if there are kinds."""
    key = aphid_key(counts)
    return dict(counts) if key is None or key in counts else {key: aphid_count(counts), **counts}


def shown_labels(labels: Iterable[str]) -> list[str]:
    """The keys that `with_aphids` gives."""
    return list(with_aphids(dict.fromkeys(labels, 0)))


def aphids_if_sought(counts: Mapping[str, int]) -> int | None:
    """None where no label is an aphid, since a zero would pass for a clean leaf."""
    return aphid_count(counts) if aphid_labels(counts) else None


def insect_count(counts: Mapping[str, Number]) -> Number:
    """Aphids included."""
    return sum(count for label, count in counts.items() if is_insect(label))


def _words(label: str) -> list[str]:
    """Without the s of a plural. `non-winged` is one word."""
    text = re.sub(r"\b(non|not)\W*(winged|alate)", "wingless", label.casefold().replace("_", " "))
    return [word if word in _FORMS else word.removesuffix("s") for word in re.findall(r"[^\W\d]+", text)]


def _subject(words: list[str]) -> list[str]:
    return [word for word in words if word not in _FORMS and word not in _QUALIFIERS]


def _names_aphid(words: list[str]) -> bool:
    """By the last word of an English name, or by the genus of a Latin one, which may follow in brackets."""
    subject = _subject(words)
    if not subject or set(subject) & _NEGATIONS:
        return False
    is_latin = any(_GENUS.fullmatch(word) or word in _MORE_GENERA for word in subject[-2:])
    return is_latin or bool(_APHID.fullmatch(subject[-1]))
