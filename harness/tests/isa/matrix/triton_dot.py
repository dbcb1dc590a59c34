"""Compiles 64 x 64 x 64 products with Triton, and writes their tables to kernels.toml.

Usage: triton_dot.py CHIP CASE...

A case is a type, such as `fp16`, or two for a scaled product, such as `e4m3*e2m1`. After it may
come `:16`, which asks for instructions of that size. It prints the matrix instructions of each.
"""

# The type checker runs without Triton and NumPy.
# mypy: disable-error-code="import,misc"

import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import triton
import triton.language as tl
from numpy.typing import NDArray
from triton.backends.compiler import GPUTarget

SIZE = 64
# A scaled instruction takes 128 columns at once.
SCALED_DEPTH = 128
SCALE_SPAN = 32
RANDOM = np.random.default_rng(1)


class Float(NamedTuple):
    """A format that NumPy lacks."""

    bits: int
    fraction_bits: int
    bias: int


FLOATS = {
    "bf16": Float(16, 7, 127),
    "fp8e4nv": Float(8, 3, 7),
    "fp8e5": Float(8, 2, 15),
    "fp8e4b8": Float(8, 3, 8),
    "fp8e5b16": Float(8, 2, 16),
    "e4m3": Float(8, 3, 7),
    "e5m2": Float(8, 2, 15),
    "e2m1": Float(4, 1, 1),
}
NUMPY_TYPES = {"fp16": "f2", "fp32": "f4", "fp64": "f8", "i8": "i1", "i32": "i4"}


@triton.jit
def dot(out: tl.tensor, a: tl.tensor, b: tl.tensor, SIZE: tl.constexpr) -> None:
    at = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    sums = tl.dot(tl.load(a + at), tl.load(b + at), out_dtype=out.dtype.element_ty)
    tl.store(out + at, sums)


@triton.jit
def load(matrix: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> tl.tensor:
    return tl.load(matrix + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :])


@triton.jit
def scaled_dot(
    out: tl.tensor, a: tl.tensor, b: tl.tensor, a_scales: tl.tensor, b_scales: tl.tensor,
    SIZE: tl.constexpr, A: tl.constexpr, A_BYTES: tl.constexpr, B: tl.constexpr,
    B_BYTES: tl.constexpr, SCALES: tl.constexpr,
) -> None:
    sums = tl.dot_scaled(
        load(a, SIZE, A_BYTES), load(a_scales, SIZE, SCALES), A,
        load(b, B_BYTES, SIZE), load(b_scales, SIZE, SCALES), B,
    )
    tl.store(out + tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :], sums)


def random_matrix(kind: str, depth: int) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """Its bytes and its values. They have so few digits that every sum is exact."""
    shape = (SIZE, depth)
    if kind in NUMPY_TYPES:
        values = RANDOM.integers(-100, 100, shape)
        return values.astype(NUMPY_TYPES[kind]), values.astype(np.float64)
    bits, fraction_bits, bias = FLOATS[kind]
    digits = min(fraction_bits, 3)
    sign, exponent, fraction = (RANDOM.integers(0, end, shape) for end in (2, 3, 1 << digits))
    magnitude = (exponent + bias) << fraction_bits | fraction << (fraction_bits - digits)
    stored = sign << (bits - 1) | magnitude
    if bits == 4:
        stored = stored[:, ::2] | stored[:, 1::2] << 4
    numbers = (1 - 2 * sign) * 2.0**exponent * (1 + fraction / 2**digits)
    return stored.astype("u2" if bits == 16 else "u1"), numbers


def buffer(name: str, key: str, array: NDArray[Any]) -> str:
    np.save(name, np.ascontiguousarray(array))
    return f"{{ buffer = '{array.dtype.kind}{8 * array.itemsize}', {key} = '{name}.npy' }}"


def kernel_table(chip: str, name: str, case: str) -> str:
    types, _, instruction_size = case.partition(":")
    a_kind, _, b_kind = types.partition("*")
    depth = SCALED_DEPTH if b_kind else SIZE
    a, a_values = random_matrix(a_kind, depth)
    b, b_values = random_matrix(b_kind or a_kind, depth)
    result = {"i8": "i32", "fp64": "fp64"}.get(a_kind, "fp32")
    inputs = [a, b.T]
    constants: dict[str, object] = {"SIZE": SIZE}
    if b_kind:
        for values in a_values, b_values:
            exponents = RANDOM.integers(-1, 2, (SIZE, depth // SCALE_SPAN))
            values *= np.repeat(2.0**exponents, SCALE_SPAN, axis=1)
            inputs.append((exponents + 127).astype("u1"))
        constants |= {"A": a_kind, "A_BYTES": a.shape[1], "B": b_kind, "B_BYTES": b.shape[1]}
        constants["SCALES"] = depth // SCALE_SPAN

    function = scaled_dot if b_kind else dot
    pointers = [f"*{kind}" for kind in [result] + ["u8" if b_kind else a_kind] * len(inputs)]
    signature = dict(zip(function.arg_names, pointers + ["constexpr"] * len(constants)))
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(pointers))}
    lanes = 64 if chip.startswith("gfx9") else 32
    compiled = triton.compile(
        triton.compiler.ASTSource(function, signature, constants, aligned),
        target=GPUTarget("hip", chip, lanes),
        options={"matrix_instr_nonkdim": int(instruction_size or 0)},
    )
    Path(f"{name}.hsaco").write_bytes(compiled.asm["hsaco"])
    used = re.findall(r"\b(?:v_mfma|v_wmma|\w+_tr)\w+", compiled.asm["amdgcn"])
    print(case, *sorted(set(used)))

    expected = (a_values @ b_values.T).astype(NUMPY_TYPES[result])
    args = [buffer(f"{name}-out", "expect", expected)]
    args += [buffer(f"{name}-{number}", "data", array) for number, array in enumerate(inputs)]
    # Triton adds two pointers of its own, to scratch memory that these kernels do not use.
    args += ["{ buffer = 'u8', len = 1 }"] * 2
    items = compiled.metadata.num_warps * lanes
    return (
        f"[kernel.{name}]\nobject = '{name}.hsaco'\ngrid = [{items}]\nworkgroup = [{items}]\n"
        f"dynamic_lds = {compiled.metadata.shared}\nargs = [{', '.join(args)}]\n"
    )


def main(chip: str, cases: list[str]) -> None:
    names = [re.sub(r"\W", "-", case) for case in cases]
    tables = [kernel_table(chip, name, case) for name, case in zip(names, cases)]
    Path("kernels.toml").write_text("\n".join([f"[matrix]\nkernel = {names}\n", *tables]))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
