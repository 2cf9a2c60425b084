"""What an image file says beside its pixels: the colour profile and the resolution."""

import dataclasses
import re
import warnings
from pathlib import Path

import tifffile
from PIL import ExifTags, Image

_INCH_IN = {"m": 0.0254, "cm": 2.54, "mm": 25.4, "µm": 25_400.0, "nm": 2.54e7, "inch": 1.0}
_INCH_IN |= dict.fromkeys(("um", "micron", "microns", "μm", "\\u00B5m"), _INCH_IN["µm"])
_TIFF_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "µm"}
_PROFILE_SPACE = slice(16, 20)
_TRANSPOSED = (5, 6, 7, 8)  # EXIF orientations.


@dataclasses.dataclass(frozen=True)
class Metadata:
    profile: bytes | None = None  # ICC.
    dpi: tuple[float, float] | None = None  # Across and down the upright image.

    def enlarged(self, across: float, down: float) -> "Metadata":
        """Of the same scene in more pixels, so that its physical size stays."""
        return dataclasses.replace(
            self, dpi=self.dpi and (self.dpi[0] * across, self.dpi[1] * down)
        )

    def profile_for(self, channels: int) -> bytes | None:
        """The profile, unless it is for other channels, as that of a CMYK original is."""
        space = b"RGB " if channels >= 3 else b"GRAY"
        return self.profile if self.profile and self.profile[_PROFILE_SPACE] == space else None

    def dpi_up_to(self, most: float) -> tuple[float, float] | None:
        """The resolution, if a format that goes up to `most` can hold it."""
        return self.dpi if self.dpi and all(0 < value <= most for value in self.dpi) else None


def read_metadata(path: Path) -> Metadata:
    """Of a file that `read_image` has read. Damaged metadata is left out, and is no error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            profile, dpi, orientation = _read_any(path)
        across, down = map(float, dpi) if dpi else (0.0, 0.0)
    except Exception:  # Parsers raise many types on damaged tags.
        return Metadata()
    upright = (down, across) if orientation in _TRANSPOSED else (across, down)
    return Metadata(profile, upright if dpi else None)


def _read_any(path: Path) -> tuple[bytes | None, tuple[float, float] | None, int | None]:
    try:
        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            return page.iccprofile, _tiff_dpi(tiff), page.tags.valueof("Orientation")
    except tifffile.TiffFileError:
        with Image.open(path) as picture:
            orientation = picture.getexif().get(ExifTags.Base.Orientation)
            return picture.info.get("icc_profile"), picture.info.get("dpi"), orientation


def _tiff_dpi(tiff: tifffile.TiffFile) -> tuple[float, float] | None:
    """Microscopes write their pixel size in OME's or ImageJ's description."""
    ome = dict(re.findall(r'PhysicalSize(\w+)="([^"]*)"', tiff.ome_metadata or ""))
    if {"X", "Y"} <= ome.keys():
        across, down = (_INCH_IN[ome.get(f"{a}Unit", "µm")] / float(ome[a]) for a in "XY")
        return across, down
    page = tiff.pages.first
    unit = (tiff.imagej_metadata or {}).get("unit") or _TIFF_UNITS.get(page.resolutionunit)
    if unit not in _INCH_IN or "XResolution" not in page.tags:
        return None
    return page.resolution[0] * _INCH_IN[unit], page.resolution[1] * _INCH_IN[unit]
