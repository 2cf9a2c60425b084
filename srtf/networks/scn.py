"""The sparse-coding network of Wang, Liu, Yang, Han and Huang (ICCV 2015)."""

import functools

import keras
from keras import layers

from srtf.networks.layers import DetailConv, SoftThreshold

_INPUT_PATCH = 9
_OUTPUT_PATCH = 5
# Detail in [0, 1] is far below 1; this brings the codes near their initial threshold.
_DETAIL_GAIN = 8.0


def build_scn(filters: int, codes: int, iterations: int) -> keras.Model:
    """Maps bicubic-upsampled luma, [batch, height, width, 1], to sharper luma of that shape.

    The sparse code of each patch y comes from LISTA (Gregor and LeCun 2010):
    z = h(W y), then `iterations` times z = h(W y + S z), where h is the soft threshold.
    """
    matrix = functools.partial(layers.Conv2D, kernel_size=1, use_bias=False)
    upsampled = keras.Input((None, None, 1))
    amplified = layers.Rescaling(_DETAIL_GAIN, dtype="float32")(upsampled)
    patches = DetailConv(filters, _INPUT_PATCH, name="patches")(amplified)

    threshold = SoftThreshold(name="threshold")
    inhibition = matrix(codes, name="inhibition")
    drive = matrix(codes, name="encoder")(patches)
    code = threshold(drive)
    for _ in range(iterations):
        code = threshold(layers.Add()([drive, inhibition(code)]))

    high_patches = matrix(_OUTPUT_PATCH**2, name="dictionary")(code)
    detail = layers.Conv2D(
        1, _OUTPUT_PATCH, padding="same", use_bias=False, kernel_initializer="zeros", name="merge"
    )(high_patches)
    detail = layers.Rescaling(1 / _DETAIL_GAIN, dtype="float32")(detail)
    return keras.Model(upsampled, layers.Add(dtype="float32")([upsampled, detail]), name="scn")
