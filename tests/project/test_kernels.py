"""The compiled cache, and the kernels under bounds checks and under a debugger."""

import os
import subprocess
import sys
from pathlib import Path

from gym_protoobjects import jit
from gym_protoobjects.vision import kernels, lanes
from protoobject_policies.policies import cues, table_kernels

TESTS = Path(__file__).parents[1]


def python(*arguments, debug):
    environment = os.environ | {jit.DEBUG: debug, "NUMBA_OPT": "0"}  # It compiles sooner.
    options = {"env": environment, "capture_output": True, "text": True}
    return subprocess.run([sys.executable, *arguments], **options)


def test_an_edit_to_what_a_kernel_imports_renews_its_cache():
    for module, imported in ((kernels, lanes), (table_kernels, cues)):
        assert Path(imported.__file__) in jit._sources(Path(module.__file__))
    assert kernels.extract._cache._cache_file._source_stamp == jit._stamp(Path(kernels.__file__))


def test_no_kernel_leaves_its_arrays():
    result = python(TESTS / "kernel_tour.py", debug="1")
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == ["checked", "done"]


def test_a_named_kernel_runs_as_python_with_the_same_result():
    code = """if True:
        import sys, numpy as np
        from gym_protoobjects.vision.motion import match
        sets = np.random.default_rng(0).uniform(-1, 1, (2, 9, 11)).astype("f4")
        entered = []
        sys.setprofile(lambda frame, *_: entered.append(frame.f_code.co_name))
        print(match(*sets, 2.0).tolist(), "match" in entered)
    """
    stepped, compiled = (python("-c", code, debug=x).stdout.split("] ") for x in ("match", ""))
    assert stepped == [compiled[0], "True\n"]
