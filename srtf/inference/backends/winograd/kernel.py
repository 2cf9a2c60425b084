"""A 3x3 convolution by Winograd's F(4x4, 3x3), with what follows it, for Numba to compile.

Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016), Eq. 8 and 15:

    Y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A

g is a 3x3 filter, d a 6x6 window of the input, and Y a 4x4 tile of the output. That takes 36
multiplications where the plain way takes 144. Summed over the input's channels, each of the 36
positions of ⊙ is one matrix product, of [tiles, inputs] and [inputs, outputs] (their Eq. 12).

No tile's arithmetic depends on another's, so the result is the same however threads share them.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types, uintp

from srtf.inference.backends.winograd.plan import (
    GROUP,
    LANES,
    LAYER,
    NO_PLANE,
    PLANE,
    PLANE_STEP,
    SUB_PIXEL,
    TILE,
    TILE_STEP,
    WINDOW,
    Activation,
)
from srtf.inference.backends.winograd.vectors import (
    Vector,
    as_array,
    block_product,
    load,
    power_of_two,
    prefetch,
    store,
    where_less,
    zeros,
)

# Nothing here allocates or raises, so the machine code needs nothing of Numba or Python.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_inline: Any = numba.njit(**_OPTIONS)
_Fields = Any  # Of LAYER or PLANE. In Numba its fields are attributes.

_POSITIONS = WINDOW * WINDOW
_HALF_DONE = 0  # In the scratch: a window or a tile, after the transform of its columns,
_PATCH = _POSITIONS * LANES  # a copy of a window at an edge, or a finished tile,
_FILTERS = 2 * _PATCH  # and the transformed filters. The tiles' matrices follow them.
_AHEAD = 6 * TILE  # So many pixels before they are needed, planes are prefetched.
_ROUNDER = 1.5 * 2**23  # Adding this to a float32 rounds it to a whole number.
_LN_2 = math.log(2)


class _Tiles(NamedTuple):
    """A number of tiles in reading order, from (top, left) on, in an output of this size."""

    top: int
    left: int
    number: int
    height: int
    width: int


@_inline
def _times_g(g0: Vector, g1: Vector, g2: Vector) -> tuple[Vector, ...]:
    even = g0 * (1 / 24) + g2 * (1 / 6)
    odd = g1 * (1 / 12)
    return (
        g0 * 0.25,
        (g0 + g2 + g1) * (-1 / 6),
        (g0 + g2 - g1) * (-1 / 6),
        even + odd,
        even - odd,
        g2,
    )


@_inline
def _times_bt(array: np.ndarray, start: int, step: int) -> tuple[Vector, ...]:
    """Of six vectors. It takes differences first, so a flat colour gives exact zeros."""
    d0, d1, d2, d3, d4, d5 = _load_six(array, start, step)
    even, odd = d4 - d2, d3 - d1
    even_4, odd_4 = d4 - 4 * d2, d3 - 4 * d1
    first = 4 * (d0 - d2) + even
    last = (d5 - d3) - 4 * odd
    return first, even_4 + odd_4, even_4 - odd_4, even + 2 * odd, even - 2 * odd, last


@_inline
def _times_at(array: np.ndarray, start: int, step: int) -> tuple[Vector, ...]:
    m0, m1, m2, m3, m4, m5 = _load_six(array, start, step)
    sum_1, difference_1 = m1 + m2, m1 - m2
    sum_2, difference_2 = m3 + m4, m3 - m4
    return (
        m0 + sum_1 + sum_2,
        difference_1 + 2 * difference_2,
        sum_1 + 4 * sum_2,
        difference_1 + 8 * difference_2 + m5,
    )


@_inline
def _load_three(array: np.ndarray, start: int, step: int) -> tuple[Vector, ...]:
    return load(array, start), load(array, start + step), load(array, start + 2 * step)


@_inline
def _load_six(array: np.ndarray, start: int, step: int) -> tuple[Vector, ...]:
    return _load_three(array, start, step) + _load_three(array, start + 3 * step, step)


@_inline
def _store_all(array: np.ndarray, start: int, step: int, values: tuple[Vector, ...]) -> None:
    for index in range(len(values)):
        store(array, start + index * step, values[index])


@_inline
def _transform_filters(
    weights: np.ndarray, start: int, count: int, scratch: np.ndarray, step: int
) -> None:
    """G g Gᵀ, of `count` vectors of filters. The positions' matrices lie `step` apart.

    It is done at each call, because the result is four times as much to keep and to read.
    """
    for index in range(count):
        for column in range(3):
            g0, g1, g2 = _load_three(weights, start + (9 * index + column) * LANES, 3 * LANES)
            _store_all(scratch, _HALF_DONE + column * LANES, 3 * LANES, _times_g(g0, g1, g2))
        for row in range(WINDOW):
            g0, g1, g2 = _load_three(scratch, _HALF_DONE + 3 * row * LANES, LANES)
            place = _FILTERS + row * WINDOW * step + index * LANES
            _store_all(scratch, place, step, _times_g(g0, g1, g2))


@_inline
def _transform_window(
    array: np.ndarray,
    start: int,
    row_step: int,
    pixel_step: int,
    scratch: np.ndarray,
    to: int,
) -> None:
    """Bᵀ d B."""
    for column in range(WINDOW):
        values = _times_bt(array, start + column * pixel_step, row_step)
        _store_all(scratch, _HALF_DONE + column * LANES, WINDOW * LANES, values)
    for row in range(WINDOW):
        values = _times_bt(scratch, _HALF_DONE + row * WINDOW * LANES, LANES)
        _store_all(scratch, to + row * WINDOW * LANES, LANES, values)


@_inline
def _transform_tile(scratch: np.ndarray, products: int, bias: Vector) -> None:
    """Aᵀ M A and the bias, to the patch."""
    for column in range(WINDOW):
        values = _times_at(scratch, products + column * LANES, WINDOW * LANES)
        _store_all(scratch, _HALF_DONE + column * LANES, WINDOW * LANES, values)
    for row in range(TILE):
        y0, y1, y2, y3 = _times_at(scratch, _HALF_DONE + row * WINDOW * LANES, LANES)
        values = y0 + bias, y1 + bias, y2 + bias, y3 + bias
        _store_all(scratch, _PATCH + row * TILE * LANES, LANES, values)


@_inline
def _copy_window(
    memory: np.ndarray, plane: _Fields, top: int, left: int, zoom: int, scratch: np.ndarray
) -> None:
    """To the patch, from the plane enlarged `zoom` times, with zeros around it."""
    for row in range(WINDOW):
        y = (top + row) // zoom
        for column in range(WINDOW):
            x = (left + column) // zoom
            value = zeros()
            if 0 <= y < plane.height and 0 <= x < plane.width:
                value = load(memory, plane.start + (y * plane.width + x) * plane.pixel_step)
            store(scratch, _PATCH + (row * WINDOW + column) * LANES, value)


@_inline
def _read_plane(
    layer: _Fields,
    plane: _Fields,
    memory: np.ndarray,
    tiles: _Tiles,
    scratch: np.ndarray,
    windows: int,
) -> None:
    row_step = plane.width * plane.pixel_step
    for index in range(tiles.number):
        y, x = tiles.top - layer.padding, tiles.left - layer.padding
        is_inside = 0 <= y <= plane.height - WINDOW and 0 <= x <= plane.width - WINDOW
        to = windows + index * TILE_STEP
        if is_inside and layer.zoom == 1:
            _prefetch_rows(memory, plane, y, x + _AHEAD + WINDOW - TILE, WINDOW)
            start = plane.start + y * row_step + x * plane.pixel_step
            _transform_window(memory, start, row_step, plane.pixel_step, scratch, to)
        else:
            _copy_window(memory, plane, y, x, layer.zoom, scratch)
            _transform_window(scratch, _PATCH, WINDOW * LANES, LANES, scratch, to)
        tiles = _from_next(tiles)


@_inline
def _tiles_from(start: int, end: int, height: int, width: int) -> _Tiles:
    row, column = divmod(start, (width + TILE - 1) // TILE)
    return _Tiles(row * TILE, column * TILE, min(GROUP, end - start), height, width)


@_inline
def _from_next(tiles: _Tiles) -> _Tiles:
    top, left, number, height, width = tiles
    if left + TILE < width:
        return _Tiles(top, left + TILE, number - 1, height, width)
    return _Tiles(top + TILE, 0, number - 1, height, width)


@_inline
def _prefetch_rows(memory: np.ndarray, plane: _Fields, top: int, left: int, rows: int) -> None:
    for row in range(rows):
        start = plane.start + ((top + row) * plane.width + left) * plane.pixel_step
        for column in range(TILE):
            prefetch(memory, start + column * plane.pixel_step)


# 24 sums fill three quarters of AVX-512's registers. Six do the same for AVX2 and NEON.
_SIX_BY_FOUR = block_product(tiles=6, planes=4)
_EIGHT_BY_THREE = block_product(tiles=8, planes=3)
_TWELVE_BY_TWO = block_product(tiles=12, planes=2)
_TWELVE_BY_ONE = block_product(tiles=12, planes=1)
_SIX_BY_ONE = block_product(tiles=6, planes=1)


@_inline
def _multiply(
    scratch: np.ndarray,
    left: int,
    right: int,
    product: int,
    inputs: int,
    planes: int,
    count: int,
    has_avx512: bool,
) -> None:
    """One position's matrix product, in blocks that fit the registers."""
    end = count * TILE_STEP
    while planes:
        block = min(planes, 4) if has_avx512 else 1
        if block == 4:
            for tile in range(0, end, 6 * TILE_STEP):
                _SIX_BY_FOUR(scratch, left + tile, right, product + tile, inputs)
        elif block == 3:
            for tile in range(0, end, 8 * TILE_STEP):
                _EIGHT_BY_THREE(scratch, left + tile, right, product + tile, inputs)
        elif block == 2:
            for tile in range(0, end, 12 * TILE_STEP):
                _TWELVE_BY_TWO(scratch, left + tile, right, product + tile, inputs)
        elif has_avx512:
            for tile in range(0, end, 12 * TILE_STEP):
                _TWELVE_BY_ONE(scratch, left + tile, right, product + tile, inputs)
        else:
            for tile in range(0, end, 6 * TILE_STEP):
                _SIX_BY_ONE(scratch, left + tile, right, product + tile, inputs)
        planes -= block
        right += block * inputs * LANES
        product += block * PLANE_STEP


@_inline
def _sigmoid(x: Vector) -> Vector:
    """With e**x = 2**n * e**r, and a Taylor series for the small rest r. The error is 1e-7."""
    x = where_less(x, -80, -80, where_less(80, x, 80, x))
    shifted = _ROUNDER - x * (1 / _LN_2)
    r = (_ROUNDER - shifted) * _LN_2 - x
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return 1 / (1 + series * power_of_two(shifted))


@_inline
def _activated(activation: int, convolved: Vector, total: Vector, slopes: Vector) -> Vector:
    if activation == Activation.LEAKY:
        return where_less(total, 0, total * slopes, total)
    if activation == Activation.SWISH:
        return total * _sigmoid(total)
    return total * (_sigmoid(convolved) - 0.5)


@_inline
def _write_plane(
    layer: _Fields,
    planes: np.ndarray,
    index: int,
    memory: np.ndarray,
    tiles: _Tiles,
    scratch: np.ndarray,
    products: int,
    bias: Vector,
    slopes: Vector,
) -> None:
    activation = layer.activation
    addend_count = layer.addend_count
    target = planes[layer.targets[index]]
    first_addend = planes[layer.addends[0, index]]
    addends = first_addend.start, planes[layer.addends[1, index]].start
    factors = layer.factors[0], layer.factors[1]
    for tile in range(tiles.number):
        _prefetch_rows(memory, target, tiles.top, tiles.left + _AHEAD, TILE)
        if addend_count > 0 and addends[0] != target.start:
            _prefetch_rows(memory, first_addend, tiles.top, tiles.left + _AHEAD, TILE)
        _transform_tile(scratch, products + tile * TILE_STEP, bias)
        for row in range(min(TILE, tiles.height - tiles.top)):
            for column in range(min(TILE, tiles.width - tiles.left)):
                pixel = ((tiles.top + row) * tiles.width + tiles.left + column) * LANES
                total = convolved = load(scratch, _PATCH + (row * TILE + column) * LANES)
                if addend_count > 0:
                    total = total + factors[0] * load(memory, addends[0] + pixel)
                if addend_count > 1:
                    total = total + factors[1] * load(memory, addends[1] + pixel)
                value = _activated(activation, convolved, total, slopes)
                store(memory, target.start + pixel, value)
        tiles = _from_next(tiles)


@_inline
def _write_result(
    sub_pixels: np.ndarray,
    factor: float,
    memory: np.ndarray,
    tiles: _Tiles,
    scratch: np.ndarray,
    products: int,
    bias: Vector,
    result: np.ndarray,
) -> None:
    """The pixel shuffle of one plane, plus `factor` times the picture."""
    for tile in range(tiles.number):
        _transform_tile(scratch, products + tile * TILE_STEP, bias)
        for lane in range(len(sub_pixels)):
            at = sub_pixels[lane]
            for row in range(min(TILE, tiles.height - tiles.top)):
                target = at.result_start + (tiles.top + row) * at.result_row_step
                source = at.picture_start + (tiles.top + row) * at.picture_row_step
                for column in range(min(TILE, tiles.width - tiles.left)):
                    x = tiles.left + column
                    value = scratch[uintp(_PATCH + (row * TILE + column) * LANES + lane)]
                    if factor:
                        value += factor * memory[uintp(source + x * at.picture_pixel_step)]
                    result[uintp(target + x * at.result_pixel_step)] = value
        tiles = _from_next(tiles)


@_inline
def convolve(
    layers: np.ndarray,
    planes: np.ndarray,
    sub_pixels: np.ndarray,
    memory: np.ndarray,
    weights: np.ndarray,
    scratch: np.ndarray,
    result: np.ndarray,
    height: int,
    width: int,
    first: int,
    end: int,
    has_avx512: bool,
) -> None:
    """Computes the tiles from `first` up to `end`, in reading order, of `layers[0]`.

    Args:
        layers: LAYER records.
        planes: PLANE records, which point into `memory`.
        sub_pixels: SUB_PIXEL records, which point into `result` and `memory`.
        memory: float32, like the next three. Each is quickest if it starts on a cache line.
        weights: the plan's.
        scratch: of `scratch_size`, for this call alone.
        result: which only the last layer writes.
        height, width: of the layer's output.
        has_avx512: which decides only the speed.
    """
    layer = layers[0]
    inputs = layer.inputs
    input_planes = (inputs + LANES - 1) // LANES
    output_planes = (layer.outputs + LANES - 1) // LANES
    slopes_start = layer.weights + output_planes * LANES
    kernel_start = slopes_start + output_planes * LANES

    # With one vector to spare, or else all positions would compete for the same cache set.
    filter_step = (output_planes * inputs + 1) * LANES
    # A position's product takes the place of the windows of the one before, which is still cached.
    products = _FILTERS + _POSITIONS * filter_step
    windows = products + LANES
    _transform_filters(weights, kernel_start, output_planes * inputs, scratch, filter_step)

    for start in range(first, end, GROUP):
        tiles = _tiles_from(start, end, height, width)
        count = tiles.number
        for index in range(input_planes):
            to = windows + index * PLANE_STEP
            _read_plane(layer, planes[layer.sources[index]], memory, tiles, scratch, to)
        for position in range(_POSITIONS):
            left, right = windows + position * LANES, _FILTERS + position * filter_step
            _multiply(scratch, left, right, left - LANES, inputs, output_planes, count, has_avx512)
        for index in range(output_planes):
            sums = products + index * PLANE_STEP
            bias = load(weights, layer.weights + index * LANES)
            if layer.targets[0] == NO_PLANE:
                lanes = sub_pixels[index * LANES : min((index + 1) * LANES, layer.outputs)]
                _write_result(lanes, layer.factors[0], memory, tiles, scratch, sums, bias, result)
            else:
                slopes = load(weights, slopes_start + index * LANES)
                _write_plane(layer, planes, index, memory, tiles, scratch, sums, bias, slopes)


def native_source(name: str) -> str:
    """LLVM's text for `convolve` as a C function of this name, which takes arrays as pointers."""
    records = [types.CPointer(numba.from_dtype(kind)) for kind in (LAYER, PLANE, SUB_PIXEL)]
    signature = types.void(*records, *[types.CPointer(types.float32)] * 4, *[types.intp] * 5)

    @numba.cfunc(signature, **_OPTIONS | {"no_cfunc_wrapper": False})  # type: ignore[arg-type]
    def from_c(
        layers: Any,
        planes: Any,
        sub_pixels: Any,
        memory: Any,
        weights: Any,
        scratch: Any,
        result: Any,
        height: int,
        width: int,
        first: int,
        end: int,
        has_avx512: bool,
    ) -> None:
        convolve(
            as_array(layers),
            as_array(planes),
            as_array(sub_pixels),
            as_array(memory),
            as_array(weights),
            as_array(scratch),
            as_array(result),
            height,
            width,
            first,
            end,
            has_avx512,
        )

    return from_c.inspect_llvm().replace(from_c.native_name, name)
