"""Enlarge images, videos and folders of them: srtf upscale INPUT... [--output=PATH]

Example:
  srtf upscale photo.jpg --scale=4
"""

import sys

from srtf.command import Command, start_tensorflow
from srtf.config.commands import UpscaleConfig
from srtf.config.parsing import Arguments
from srtf.devices import may_have_gpu, set_device


def _upscale(arguments: Arguments) -> int:
    config = UpscaleConfig.from_flags(arguments.values())
    from srtf.inference.loading import needs_tensorflow
    from srtf.inference.upscale_files import upscale_files

    if needs_tensorflow(config.model) or may_have_gpu():
        start_tensorflow(config.hardware)
    else:
        set_device(config.hardware.device)
    outcome = upscale_files(arguments.positional, config)
    print(outcome)
    return 2 if outcome.failed else 0


main = Command(__doc__, UpscaleConfig, _upscale, takes_inputs=True)

if __name__ == "__main__":
    sys.exit(main())
