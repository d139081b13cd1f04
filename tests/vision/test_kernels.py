import inspect
import zlib

from gym_protoobjects.vision import kernels, lanes


def test_an_edit_to_the_vector_operations_renews_the_compiled_cache():
    assert hex(zlib.crc32(inspect.getsource(lanes).encode())) == hex(kernels.LANES_CHECKSUM)
