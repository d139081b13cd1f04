"""Vector and bit operations for kernels, in portable LLVM terms.

On interleaved RGB, Numba's automatic vectoriser needs twice the instructions of these. All of them
index a C-contiguous array as if it were flat, and only `load_rgb` minds its end.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 16  # pixels worked on at once
RGB_BYTES = 3 * LANES
PALETTE_BITS = 6  # of each channel, which index a palette's table
WORD = 64  # values compared at once, one for each bit of the result

_INT = ir.IntType(32)
_INTS = ir.VectorType(_INT, LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_Definition = tuple[Any, Callable]  # an intrinsic's signature, and the function that emits its code
intrinsic: Any = extending.intrinsic  # Its annotations count a context that callers never pass.


class _LanesType(types.Type):
    """Numba's name for `LANES` float32 values in registers."""


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


class _CodesType(types.Type):
    """The same for int32 colours, 0x00BBGGRR."""


@register_model(_CodesType)
class _CodesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _INTS)


_lanes, _codes = _LanesType("lanes"), _CodesType("codes")


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _read(builder: Any, address: Any, element: Any, count: int) -> Any:
    vector = ir.VectorType(element, count)
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)


def _write(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)


def _read_rgb(builder: Any, address: Any) -> list:
    """The first and the last two thirds of `LANES` pixels: LLVM handles only powers of two well."""
    starts = address, builder.gep(address, [_INT(LANES)])
    return [_read(builder, start, cgutils.int8_t, 2 * LANES) for start in starts]


def _unequal(builder: Any, left: Any, right: Any) -> Any:
    """A 64-bit word with a bit for each pair of elements."""
    bits = builder.bitcast(builder.icmp_unsigned("!=", left, right), ir.IntType(left.type.count))
    return builder.zext(bits, ir.IntType(WORD))


def _shuffle(builder: Any, first: Any, second: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(places))(places))


def _repeat(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, LANES)(0), scalar, _INT(0))
    return _shuffle(builder, vector, vector, [0] * LANES)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm." + name.format(LANES))
    return builder.call(function, vectors)


@intrinsic
def repeat(_: Any, value: Any) -> _Definition:
    """One number in every lane."""
    return _lanes(types.float32), lambda _, builder, __, arguments: _repeat(builder, *arguments)


@intrinsic
def lowest_one(_: Any, word: Any) -> _Definition:
    """The place of the lowest set bit."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.cttz(*arguments, cgutils.false_bit)

    return types.int64(types.uint64), generate


@intrinsic
def count_ones(_: Any, word: Any) -> _Definition:
    """The number of set bits."""
    return types.int64(types.uint64), lambda _, builder, __, arguments: builder.ctpop(*arguments)


@intrinsic
def load(_: Any, floats: Any, index: Any) -> _Definition:
    """``floats[index : index + LANES]``."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _read(builder, _address(context, builder, floats, *arguments), ir.FloatType(), LANES)

    return _lanes(floats, types.intp), generate


@intrinsic
def store(_: Any, floats: Any, index: Any, values: Any) -> _Definition:
    """``floats[index : index + LANES] = values``."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        *place, vector = arguments
        _write(builder, _address(context, builder, floats, *place), vector)

    return types.void(floats, types.intp, _lanes), generate


@intrinsic
def load_rgb(_: Any, pixels: Any, index: Any) -> _Definition:
    """Red, green and blue of the `LANES` pixels from byte `index`, with zeros past the end."""
    channels = types.UniTuple(_lanes, 3)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, offset = arguments
        address = _address(context, builder, pixels, array, offset)
        left = builder.sub(context.make_array(pixels)(context, builder, array).nitems, offset)
        is_short = builder.icmp_signed("<", left, left.type(RGB_BYTES))
        spare = cgutils.alloca_once(builder, cgutils.int8_t, RGB_BYTES)
        with builder.if_then(is_short, likely=False):
            cgutils.memset(builder, spare, left.type(RGB_BYTES), 0)
            cgutils.raw_memcpy(builder, spare, address, left, 1)
        head, tail = _read_rgb(builder, builder.select(is_short, spare, address))

        # One pixel to a 32-bit word, whose fourth byte is never used.
        offsets = [3 * lane + min(byte, 2) for lane in range(LANES) for byte in range(4)]
        places = [byte + LANES * (2 * byte >= RGB_BYTES) for byte in offsets]
        words = builder.bitcast(_shuffle(builder, head, tail, places), _INTS)
        planes = [builder.and_(builder.lshr(words, _INTS(8 * c)), _INTS(0xFF)) for c in range(3)]
        return context.make_tuple(builder, channels, [builder.sitofp(p, _FLOATS) for p in planes])

    return channels(pixels, types.intp), generate


@intrinsic
def multiply_add(_: Any, weight: Any, values: Any, total: Any) -> _Definition:
    """``weight * values + total``, where `weight` is one number."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        scalar, *vectors = arguments
        return _call(builder, "fmuladd.v{}f32", _repeat(builder, scalar), *vectors)

    return _lanes(types.float32, _lanes, _lanes), generate


@intrinsic
def pack(_: Any, rgb: Any) -> _Definition:
    """Clip red, green and blue to bytes, and make one code of them."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        (channels,) = arguments
        packed = _INTS(0)
        for channel in range(3):
            # Read as integers, floats keep their sign and positive ones their order. Clipping
            # them so leaves the floating-point units to the convolution.
            value = builder.bitcast(builder.extract_value(channels, channel), _INTS)
            value = _call(builder, "smax.v{}i32", value, _INTS(0))
            value = _call(builder, "smin.v{}i32", value, builder.bitcast(_FLOATS(255.0), _INTS))
            level = builder.fptosi(builder.bitcast(value, _FLOATS), _INTS)
            packed = builder.or_(packed, builder.shl(level, _INTS(8 * channel)))
        return packed

    return _codes(rgb), generate


@intrinsic
def mask(_: Any, codes: Any, bits: Any) -> _Definition:
    """``codes & bits``."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.and_(arguments[0], _repeat(builder, arguments[1]))

    return _codes(_codes, types.int32), generate


@intrinsic
def look_up(_: Any, table: Any, codes: Any) -> _Definition:
    """The entries of a palette's table, which the top `PALETTE_BITS` of each channel index."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, packed = arguments
        cells, found = _INTS(0), _INTS(0)
        for channel in range(3):
            top = builder.lshr(packed, _INTS(8 * channel + 8 - PALETTE_BITS))
            level = builder.and_(top, _INTS((1 << PALETTE_BITS) - 1))
            cells = builder.or_(cells, builder.shl(level, _INTS(PALETTE_BITS * channel)))
        for lane in map(_INT, range(LANES)):
            address = _address(context, builder, table, array, builder.extract_element(cells, lane))
            found = builder.insert_element(found, builder.load(address), lane)
        return found

    return _codes(table, _codes), generate


@intrinsic
def flag_equal(_: Any, codes: Any, others: Any, index: Any, flag: Any) -> _Definition:
    """Add `flag` to the codes that equal ``others[index : index + LANES]``."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        packed, array, offset, bit = arguments
        expected = _read(builder, _address(context, builder, others, array, offset), _INT, LANES)
        flagged = builder.or_(packed, _repeat(builder, bit))
        return builder.select(builder.icmp_unsigned("==", packed, expected), flagged, packed)

    return _codes(_codes, others, types.intp, types.int32), generate


@intrinsic
def replace_colours(_: Any, colours: Any, index: Any, backup: Any, codes: Any) -> _Definition:
    """Store codes from `index` on, and move those that were there to `backup`.

    Returns a bit for each that changed.
    """

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, *indices, packed = arguments
        target, aside = (_address(context, builder, colours, array, i) for i in indices)
        before = _read(builder, target, _INT, LANES)
        _write(builder, target, packed)
        _write(builder, aside, before)
        return _unequal(builder, before, packed)

    return types.uint64(colours, types.intp, types.intp, _codes), generate


@intrinsic
def rgb_differs(_: Any, pixels: Any, first: Any, second: Any) -> _Definition:
    """Whether the `LANES` pixels at byte `first` differ from those at byte `second`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, *indices = arguments
        addresses = [_address(context, builder, pixels, array, index) for index in indices]
        colours = (_read_rgb(builder, address) for address in addresses)
        flipped = builder.or_(*map(builder.xor, *colours, strict=True))
        return cgutils.is_not_null(builder, _unequal(builder, flipped, flipped.type(0)))

    return types.boolean(pixels, types.intp, types.intp), generate


@intrinsic
def mismatches(_: Any, values: Any, first: Any, second: Any) -> _Definition:
    """Bit i of the result says whether ``values[first + i] != values[second + i]``, i < WORD."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, *indices = arguments
        element = context.get_data_type(values.dtype)
        addresses = [_address(context, builder, values, array, index) for index in indices]
        return _unequal(builder, *(_read(builder, a, element, WORD) for a in addresses))

    return types.uint64(values, types.intp, types.intp), generate


@intrinsic
def differences(_: Any, first: Any, second: Any, index: Any) -> _Definition:
    """Bit i of the result says whether ``first[index + i] != second[index + i]``, i < WORD."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        *arrays, offset = arguments
        addresses = [
            _address(context, builder, kind, array, offset)
            for kind, array in zip((first, second), arrays, strict=True)
        ]
        element = context.get_data_type(first.dtype)
        return _unequal(builder, *(_read(builder, a, element, WORD) for a in addresses))

    return types.uint64(first, second, types.intp), generate
