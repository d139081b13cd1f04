"""Vector operations for kernels, in portable LLVM terms.

On interleaved RGB, Numba's automatic vectoriser needs twice the instructions of these. None checks
bounds, and all index an array as if it were flat.

Numba's cache does not notice edits to this file: touch kernels.py after making one.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

LANES = 16  # pixels worked on at once
BLOCK = 64  # values compared at once

_INT = ir.IntType(32)
_INTS = ir.VectorType(_INT, LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    """Numba's name for `LANES` float32 values in registers."""


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_lanes = _LanesType("lanes")


def _pointer(
    context: Any, builder: Any, array_type: Any, array: Any, index: Any, count: int
) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(array_type.dtype), count)
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _load_rgb_bytes(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> list:
    """The first and the last two thirds of `LANES` pixels: LLVM handles only powers of two well."""
    starts = index, builder.add(index, index.type(LANES))
    pointers = [_pointer(context, builder, array_type, array, i, 2 * LANES) for i in starts]
    return [builder.load(pointer, align=1) for pointer in pointers]


def _any(builder: Any, vector: Any) -> Any:
    flags = builder.icmp_unsigned("!=", vector, vector.type(0))
    word = ir.IntType(vector.type.count)
    return builder.icmp_unsigned("!=", builder.bitcast(flags, word), word(0))


def _pick(builder: Any, vector: Any, places: Any) -> Any:
    return builder.shuffle_vector(vector, vector, _INTS(list(places)))


def _repeat(builder: Any, scalar: Any) -> Any:
    undefined = ir.VectorType(scalar.type, LANES)(ir.Undefined)
    return _pick(builder, builder.insert_element(undefined, scalar, _INT(0)), [0] * LANES)


def _call(builder: Any, name: str, *vectors: Any, **options: Any) -> Any:
    function_type = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
    function = get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, vectors, **options)


@intrinsic
def repeat(_: Any, value: Any) -> tuple[Any, Callable]:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, *arguments)

    return _lanes(types.float32), generate


@intrinsic
def load(_: Any, floats: Any, index: Any) -> tuple[Any, Callable]:
    """``floats[index : index + LANES]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, floats, *arguments, LANES), align=1)

    return _lanes(floats, types.intp), generate


@intrinsic
def store(_: Any, floats: Any, index: Any, values: Any) -> tuple[Any, Callable]:
    """``floats[index : index + LANES] = values``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        *place, vector = arguments
        builder.store(vector, _pointer(context, builder, floats, *place, LANES), align=1)

    return types.void(floats, types.intp, _lanes), generate


@intrinsic
def load_rgb(_: Any, pixels: Any, index: Any) -> tuple[Any, Callable]:
    """The red, green and blue of the `LANES` interleaved pixels that start at byte `index`."""
    channels = types.UniTuple(_lanes, 3)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        head, tail = _load_rgb_bytes(context, builder, pixels, *arguments)
        # One pixel to a 32-bit word, whose fourth byte is never used.
        offsets = [3 * lane + min(byte, 2) for lane in range(LANES) for byte in range(4)]
        places = [offset + LANES * (2 * offset >= 3 * LANES) for offset in offsets]
        spread = builder.shuffle_vector(head, tail, ir.VectorType(_INT, len(places))(places))
        words = builder.bitcast(spread, _INTS)
        planes = [
            builder.and_(builder.lshr(words, _INTS(shift)), _INTS(0xFF)) for shift in (0, 8, 16)
        ]
        return context.make_tuple(builder, channels, [builder.sitofp(p, _FLOATS) for p in planes])

    return channels(pixels, types.intp), generate


@intrinsic
def multiply_add(_: Any, weight: Any, values: Any, total: Any) -> tuple[Any, Callable]:
    """``weight * values + total``, where `weight` is one number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scalar, *vectors = arguments
        return _call(builder, "fmuladd", _repeat(builder, scalar), *vectors)

    return _lanes(types.float32, _lanes, _lanes), generate


@intrinsic
def store_packed(_: Any, words: Any, index: Any, rgb: Any, mask: Any) -> tuple[Any, Callable]:
    """Clip finite red, green and blue to bytes, and store ``0x00BBGGRR & mask`` for each lane.

    Returns whether that changed any word.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        *place, channels, bits = arguments
        packed = _INTS(0)
        for channel in range(3):
            value = builder.extract_value(channels, channel)
            for name, limit in (("maxnum", 0.0), ("minnum", 255.0)):
                value = _call(builder, name, value, _FLOATS(limit), fastmath=("nnan", "nsz"))
            packed = builder.or_(
                packed, builder.shl(builder.fptosi(value, _INTS), _INTS(8 * channel))
            )
        packed = builder.and_(packed, _repeat(builder, bits))
        pointer = _pointer(context, builder, words, *place, LANES)
        before = builder.load(pointer, align=1)
        builder.store(packed, pointer, align=1)
        return _any(builder, builder.xor(before, packed))

    return types.boolean(words, types.intp, rgb, types.int32), generate


@intrinsic
def rgb_differs(_: Any, pixels: Any, first: Any, second: Any) -> tuple[Any, Callable]:
    """Whether the `LANES` pixels at byte `first` differ from those at byte `second`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, *indices = arguments
        left, right = (_load_rgb_bytes(context, builder, pixels, array, i) for i in indices)
        return _any(builder, builder.or_(*map(builder.xor, left, right)))

    return types.boolean(pixels, types.intp, types.intp), generate


@intrinsic
def mismatches(_: Any, values: Any, first: Any, second: Any) -> tuple[Any, Callable]:
    """Bit i of the result says whether ``values[first + i] != values[second + i]``, i < BLOCK."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, *indices = arguments
        pointers = [_pointer(context, builder, values, array, index, BLOCK) for index in indices]
        left, right = (builder.load(pointer, align=1) for pointer in pointers)
        return builder.bitcast(builder.icmp_unsigned("!=", left, right), ir.IntType(BLOCK))

    return types.uint64(values, types.intp, types.intp), generate
