"""Labelled photos: reading, checking, splitting, writing and augmenting them."""

from typing import Literal

# Here, so that the command line can offer them without importing NumPy.
LabelFormat = Literal["voc", "coco", "yolo"]
"""The keys of `formats.FORMATS` that can be written."""
LabelFrame = Literal["upright", "stored"]
"""Whether a tool showed a photo turned by its EXIF orientation, or as its pixels are stored."""
