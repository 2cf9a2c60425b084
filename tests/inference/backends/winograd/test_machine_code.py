import ctypes
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm
import pytest

import srtf
from srtf.inference.backends import other_process
from srtf.inference.backends.winograd import compiling, machine_code, winograd_forward
from srtf.inference.backends.winograd.executable import executable_copy
from srtf.inference.backends.winograd.kernel import native_source
from srtf.inference.backends.winograd.machine_code import ARM, this_target
from srtf.model_io.catalog import SHIPPED
from tests.inference.backends.winograd.test_kernel import PLAIN, check

MODEL = SHIPPED / "photo-x2.onnx"
# It needs a constant, a call, memset, and a stack of many pages: 1.375 * x + y.
SAMPLE = """
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define float @scaled(float %x, i64 %size) noinline {
  %large = alloca [50000 x i8]
  call void @llvm.memset.p0.i64(ptr %large, i8 0, i64 %size, i1 true)
  %scaled = fmul float %x, 1.375
  ret float %scaled
}

define float @convolve(float %x, i64 %size, float %y) {
  %scaled = call float @scaled(float %x, i64 %size)
  %sum = fadd float %scaled, %y
  ret float %sum
}
"""
on_x86 = pytest.mark.skipif(this_target() == ARM, reason="it needs an x86 processor")


def flat_code(source, target):
    return compiling.flat_code(compiling.assembly(source, target), target)


@pytest.fixture(scope="module")
def kernel_source():
    return native_source("convolve")


def test_flat_code_runs_at_any_address():
    code = flat_code(SAMPLE, this_target())
    signature = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float, ctypes.c_int64, ctypes.c_float)
    starts = {executable_copy(code) for _ in range(3)}
    functions = [signature(start + int.from_bytes(code[:4], "little")) for start in starts]
    assert [function(8, 50000, 2) for function in functions] == [13, 13, 13]


def test_code_that_needs_a_linker_is_refused():
    source = SAMPLE.replace("fmul float %x, 1.375", "call float @sinf(float %x)")
    with pytest.raises(ValueError, match="outside itself"):
        flat_code(source + "declare float @sinf(float)", this_target())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's list of mappings")
def test_the_code_cannot_be_written_to():
    start = executable_copy(bytes(100))
    mappings = re.findall(r"(?m)^(\w+)-(\w+) (\S+)", Path("/proc/self/maps").read_text())
    (rights,) = (rights for low, high, rights in mappings if int(low, 16) <= start < int(high, 16))
    assert rights == "r-xp"


@on_x86
def test_the_target_has_the_widest_vectors_that_llvm_finds():
    features = llvm.get_host_cpu_features()
    assert machine_code.has_avx512() == features["avx512bw"]
    assert (this_target().processor == "x86-64-v4") == features["avx512bw"]
    assert (this_target().processor in ("x86-64-v3", "x86-64-v4")) == features["avx2"]


def test_a_compiler_that_fails_leaves_the_model_to_onnx_runtime(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SRTF_CACHE", str(tmp_path))
    monkeypatch.setattr(machine_code, "load_kernel", machine_code.load_kernel.__wrapped__)
    monkeypatch.setattr(other_process, "_PROGRAM", "raise SystemExit(3)")
    assert winograd_forward(MODEL.read_bytes()) is None
    assert "The compiler failed" in caplog.text


def test_a_second_start_needs_none_of_the_slow_and_large_imports():
    program = (
        "import sys, srtf; srtf.load('photo-x2'); "
        "print({'numba', 'llvmlite', 'onnx', 'ml_dtypes'} & set(sys.modules))"
    )
    machine_code.load_kernel.cache_clear()  # Another test may have had a cache of its own.
    winograd_forward(MODEL.read_bytes())
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.strip() == "set()"


@pytest.mark.slow
def test_compiling_writes_nothing_into_the_package(tmp_path):
    package = shutil.copytree(Path(srtf.__file__).parent, tmp_path / "site/srtf")
    before = {path: path.stat().st_mtime_ns for path in package.rglob("*")}
    environment = os.environ | {
        "PYTHONPATH": str(package.parent),
        "PYTHONDONTWRITEBYTECODE": "1",
        "SRTF_CACHE": str(tmp_path / "cache"),
    }
    program = "import srtf; srtf.load('fast-x2'); print(srtf.__path__[0])"
    command = [sys.executable, "-c", program]
    printed = subprocess.check_output(command, cwd=package.parent, env=environment, text=True)
    assert Path(printed.strip()).samefile(package)
    assert len(list(tmp_path.glob("cache/kernel/*/*.bin"))) == 1
    assert {path: path.stat().st_mtime_ns for path in package.rglob("*")} == before


@on_x86
@pytest.mark.slow
@pytest.mark.parametrize(
    ("feature", "level"), [("X86_V3", "x86-64-v3"), ("AVX", "sandybridge"), ("SSE2", "x86-64")]
)
def test_it_works_when_compiled_for_an_older_processor(
    feature, level, kernel_source, tmp_path, monkeypatch
):
    if not machine_code.__cpu_features__[feature]:
        pytest.skip("this processor is older")
    monkeypatch.setenv("SRTF_CACHE", str(tmp_path))
    monkeypatch.setattr(machine_code, "__cpu_features__", defaultdict(bool, {feature: True}))
    target = this_target.__wrapped__()
    assert target.processor == level
    code = flat_code(kernel_source, target)
    monkeypatch.setattr(machine_code, "_compile", lambda: code)
    monkeypatch.setattr(machine_code, "load_kernel", cache(machine_code.load_kernel.__wrapped__))
    check(**PLAIN | {"activation": "swish"})


@pytest.mark.slow
def test_the_code_for_arm_needs_no_linker_and_suits_macos(kernel_source):
    assembly = compiling.assembly(kernel_source, ARM)
    assert "fmla" in assembly
    assert not re.search(r"\b(adrp|[xw]18)\b", assembly)
    assert all(f"\n{called}:" in assembly for called in re.findall(r"\tbl\t(\S+)", assembly))
