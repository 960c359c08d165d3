"""Body lengths from boxes, against rendered aphids of known length and any heading."""

import greenfly
from greenfly.batch.scale import body_lengths
from greenfly.images.sample import render_leaf


def main() -> None:
    counter = greenfly.load()
    for length, aphids in ((16, 30), (24, 30), (40, 30), (70, 12)):
        pixels, true = render_leaf(640, 480, aphids, length, seed=length)
        ways = {
            "long side": true.lengths,
            "true box": body_lengths(true),
            "model's box": body_lengths(counter.count(pixels).counted),
        }
        errors = (f"{name} {own.mean() / length - 1:+.1%} (SD {own.std() / length:.1%})" for name, own in ways.items())
        print(f"{length} px: {', '.join(errors)}")


if __name__ == "__main__":
    main()
