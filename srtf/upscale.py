"""Enlarge images, videos and folders of them: srtf upscale INPUT... --output=PATH

Example:
  srtf upscale photo.jpg --output=photo_x2.png --model=scn-x2
"""

import sys

from srtf.command import Command, start_tensorflow
from srtf.config.commands import UpscaleConfig
from srtf.config.parsing import Arguments


def _upscale(arguments: Arguments) -> int:
    config = UpscaleConfig.from_flags(arguments.values())
    start_tensorflow(config.hardware)
    from srtf.inference.upscale_files import upscale_files

    outcome = upscale_files(arguments.positional, config)
    print(outcome)
    return 2 if outcome.failed else 0


main = Command(__doc__, UpscaleConfig, _upscale, takes_inputs=True)

if __name__ == "__main__":
    sys.exit(main())
