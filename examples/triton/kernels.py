"""Three Triton kernels, and a command that compiles one of them without a GPU.

Usage: kernels.py KERNEL PROCESSOR WAVE_SIZE OUTPUT
"""

# Triton is installed only by the matrix's `setup`.
# mypy: disable-error-code=import

import os
import shutil
import sys
import tempfile
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

# Each program handles this many elements, with this many waves.
BLOCK = tl.constexpr(256)
WAVES = 4


def scale(out: tl.tensor, values: tl.tensor, count: tl.tensor) -> None:
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    in_range = offsets < count
    tl.store(out + offsets, 2 * tl.load(values + offsets, mask=in_range), mask=in_range)


def rowsum(out: tl.tensor, values: tl.tensor) -> None:
    row = tl.program_id(0)
    tl.store(out + row, tl.sum(tl.load(values + row * BLOCK + tl.arange(0, BLOCK))))


def softmax(out: tl.tensor, values: tl.tensor) -> None:
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(values + offsets)
    powers = tl.exp(row - tl.max(row))
    tl.store(out + offsets, powers / tl.sum(powers))


KERNELS = {"scale": scale, "rowsum": rowsum, "softmax": softmax}
TYPES = {"out": "*fp32", "values": "*fp32", "count": "i32"}


def main(name: str, processor: str, wave_size: str, output: str) -> None:
    kernel = triton.jit(KERNELS[name])
    signature = {argument: TYPES[argument] for argument in kernel.arg_names}
    with tempfile.TemporaryDirectory() as cache:
        # rocmatrix keeps the result, so Triton need not fill a cache in the home folder.
        os.environ["TRITON_CACHE_DIR"] = cache
        # Triton 3.4 has no linker of its own. The cell's lld is first on PATH.
        os.environ["TRITON_HIP_LLD_PATH"] = shutil.which("ld.lld") or ""
        compiled = triton.compile(
            triton.compiler.ASTSource(kernel, signature),
            target=GPUTarget("hip", processor, int(wave_size)),
            options={"num_warps": WAVES},
        )
    Path(output).write_bytes(compiled.asm["hsaco"])


if __name__ == "__main__":
    main(*sys.argv[1:])
