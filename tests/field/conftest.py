from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from greenfly.images.sample import render_leaf


@pytest.fixture(scope="session")
def long_leaf():
    """A rendered leaf of 1,200 x 260, speckled so that it has keypoints, and its aphids' boxes."""
    pixels, boxes = render_leaf(width=1200, height=260, aphids=24, length=(22, 30), seed=1)
    specks = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 22, pixels.shape[:2]), (0, 0), 2)
    return (pixels + specks[..., None]).clip(0, 255).astype(np.uint8), boxes


@pytest.fixture(scope="session")
def write_video():
    def write(target, pictures, milliseconds=None, rotation=0, **container_options):
        with av.open(target if hasattr(target, "write") else str(target), "w", **container_options) as container:
            stream = container.add_stream("h264", 25, {"preset": "ultrafast", "crf": "18", "tune": "zerolatency"})
            stream.height, stream.width = pictures[0].shape[:2]
            stream.codec_context.time_base = Fraction(1, 1000)
            if rotation:
                stream.set_display_rotation(rotation)
            for number, picture in enumerate(pictures):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
                frame.pts, frame.time_base = milliseconds[number] if milliseconds else 40 * number, Fraction(1, 1000)
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        return target

    return write
