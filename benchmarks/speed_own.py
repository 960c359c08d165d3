"""For speed.py: print the seconds a photo of greenfly's Python API, or of JPEG decoding alone."""

import argparse
from functools import partial
from pathlib import Path

import simplejpeg
from speed_timing import seconds_a_photo

import greenfly
from greenfly.detect.counter import Counter


def decode(photos: list[Path]) -> None:
    for photo in photos:
        simplejpeg.decode_jpeg(photo.read_bytes(), fastdct=True, fastupsample=True)


def count(counter: Counter, photos: list[Path]) -> None:
    for result in counter.count_all(photos):
        if isinstance(result, greenfly.GreenflyError):
            raise result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("task", choices=["count", "fast", "decode"])
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    work = (
        decode
        if arguments.task == "decode"
        else partial(count, greenfly.load(arguments.model, fast=arguments.task == "fast"))
    )
    print(seconds_a_photo(work, sorted(arguments.folder.iterdir())))
