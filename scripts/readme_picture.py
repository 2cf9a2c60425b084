"""Draws docs/before-after.png from NASA's public-domain photograph that scikit-image ships."""

from pathlib import Path

import skimage.data

import srtf
from srtf.media.image_writer import write_image
from srtf.media.pictures import magnify, side_by_side
from srtf.media.resize import enlarge, reduce


def main() -> None:
    low = reduce(skimage.data.astronaut(), 4)
    panels = {"input": magnify(low, 4), "bicubic": enlarge(low, 4)}
    panels |= {name: srtf.load(name)(low) for name in ("quality-x4", "sharp-x4")}
    parts = {name: image[16:266, 110:340] for name, image in panels.items()}
    write_image(Path(__file__).parent.parent / "docs/before-after.png", side_by_side(parts))


if __name__ == "__main__":
    main()
