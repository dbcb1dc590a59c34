#!/usr/bin/env python3
"""Writes opcodes.txt by asking LLVM's disassembler for the name of every possible opcode.

Usage: generate_opcodes.py path/to/llvm-mc > opcodes.txt
"""

import re
import struct
import subprocess
import sys
from collections import defaultdict
from typing import Iterator, NamedTuple

# The members of `InstructionSet` in amdgpu/chips.rs, each with its generation.
INSTRUCTION_SETS: dict[str, int] = {
    "gfx803": 8, "gfx900": 9, "gfx904": 9, "gfx906": 9, "gfx908": 9, "gfx90a": 9, "gfx942": 9,
    "gfx950": 9, "gfx1010": 10, "gfx1012": 10, "gfx1030": 10, "gfx1100": 11, "gfx1151": 11,
    "gfx1201": 12, "gfx1250": 12,
}
LINE_WIDTH = 100
# `s_movk_i32 s0, 0x7abc` in every generation. It separates the answers.
MARKER = 0xB0007ABC
# `s_nop 0`. Two of them also serve as the literal of an instruction that takes one.
PADDING = 0xBF800000
V0 = 256


class Encoding(NamedTuple):
    name: str
    fixed_bits: int
    opcode_shift: int
    opcodes: range
    words: int
    # The disassembler refuses operands that an instruction cannot have, so several are tried.
    # Each is a set of bits to flip.
    operands: tuple[int, ...] = (0,)


def graphics_encodings(generation: int) -> Iterator[Encoding]:
    """The interpreter lacks these, and wants their names only to say so."""
    masks = (1, 3, 15)
    if generation >= 12:
        rays = 1 << 4
        tensor = 1 | 0x7C << 56 | 0x7C7C << 80
        operands = tuple(mask << 22 | more for mask in masks for more in (0, rays, 6, tensor))
        yield Encoding("image", 0xD0000000, 14, range(256), 3, operands)
        yield Encoding("image", 0xE4000000, 14, range(256), 3, operands)
        return
    rays = 1 << 15 | 1 << (7 if generation == 11 else 12)
    operands = tuple(mask << 8 | more for mask in masks for more in (0, rays))
    yield Encoding("image", 0xF0000000, 18, range(256 if generation == 11 else 128), 2, operands)
    if generation == 10:
        # The opcode's top bit moves from bit 25 to bit 0.
        high = tuple(bits | 1 << 25 | 1 for bits in operands)
        yield Encoding("image", 0xF0000000, 18, range(128, 256), 2, high)
        yield Encoding("tbuffer", 0xE8000000, 16, range(8), 2)
    else:
        yield Encoding("tbuffer", 0xE8000000, 15, range(16), 2)


def encodings(generation: int) -> Iterator[Encoding]:
    yield from graphics_encodings(generation)
    rdna = generation >= 10
    null = {10: 125, 11: 124, 12: 124}.get(generation, 127)
    sources = (0, V0 << 32, V0 << 32 | V0 << 41, V0 << 32 | V0 << 41 | V0 << 50)
    yield Encoding("sop1", 0xBE800000, 8, range(256), 1)
    yield Encoding("sop2", 0x80000000, 23, range(96), 1)
    yield Encoding("sopc", 0xBF000000, 16, range(128), 1)
    yield Encoding("sopk", 0xB0000000, 23, range(29), 1)
    yield Encoding("sopp", 0xBF800000, 16, range(128), 1)
    yield Encoding("vop1", 0x7E000000, 9, range(128), 1, (V0, 0))
    yield Encoding("vop2", 0x00000000, 25, range(62), 1, (V0,))
    yield Encoding("vopc", 0x7C000000, 17, range(256), 1, (V0,))
    # The other VOP3 opcodes are those of VOPC, VOP2 and VOP1 at fixed offsets.
    if rdna:
        own = range(0x140, 0x180) if generation == 10 else range(0)
        for opcodes in own, range(0x200, 0x400):
            yield Encoding("vop3", 0xD4000000, 16, opcodes, 2, sources)
    else:
        yield Encoding("vop3", 0xD0000000, 16, range(0x1C0, 0x380), 2, sources)
    if generation >= 9:
        high_halves = 1 << 14 | 3 << 59
        packed = tuple(bits | high for bits in sources for high in (0, high_halves))
        opcodes = range(256 if generation == 12 else 128)
        yield Encoding("vop3p", 0xCC000000 if rdna else 0xD3800000, 16, opcodes, 2, packed)
    if generation >= 11:
        # The second half has every opcode of the first. The first is `v_dual_mov_b32` here.
        yield Encoding("vopd", 0xCA000000, 17, range(32), 2)
    if generation >= 12:
        # Here each half has opcodes that the other lacks.
        operands: tuple[int, ...] = (V0 | V0 << 32 | 2 << 88,)
        yield Encoding("vopd3", 0xCF200000, 12, range(64), 3, operands)
        yield Encoding("vopd3x", 0xCF008000, 18, range(64), 3, operands)
    global_share = 17 if rdna else 16
    yield Encoding("ds", 0xD8000000, global_share + 1, range(256), 2, (0, 1 << global_share))
    if generation >= 12:
        returns = 1 << 52
        yield Encoding("smem", 0xF4000000, 13, range(64), 2)
        yield Encoding("buffer", 0xC4000000, 14, range(256), 3, (0, returns))
        for segment, name in enumerate(["flat", "scratch", "global"]):
            operands = (null, null | returns, 0)
            yield Encoding(name, 0xEC000000 | segment << 24, 14, range(256), 3, operands)
        return
    yield Encoding("smem", 0xF4000000 if rdna else 0xC0000000, 18, range(256), 2, (0, 1 << 17))
    yield Encoding("buffer", 0xE0000000, 18, range(256 if rdna else 128), 2, (0, 1 << 14))
    returns, segment_shift = (1 << 14, 16) if generation == 11 else (1 << 16, 14)
    for segment, name in enumerate(["flat", "scratch", "global"][: 1 if generation == 8 else 3]):
        operands = (0, null << 48, returns, null << 48 | returns)
        yield Encoding(name, 0xDC000000 | segment << segment_shift, 18, range(128), 2, operands)


def block(data: bytes) -> str:
    """Bytes that the disassembler skips as a whole if it refuses them."""
    return "[" + ",".join(map(hex, data)) + "]"


def disassemble(llvm_mc: str, chip: str, instructions: list[bytes]) -> list[str]:
    """The text of each instruction, or "" where there is none."""
    marker, padding = struct.pack("<I", MARKER), struct.pack("<2I", PADDING, PADDING)
    text = "\n".join(block(marker) + "\n" + block(code + padding) for code in instructions)
    command = [llvm_mc, "--disassemble", "--triple=amdgcn-amd-amdhsa", f"--mcpu={chip}"]
    if INSTRUCTION_SETS[chip] >= 11:
        # Without this, it does not know the instructions that only work on halves of registers.
        command.append("--mattr=+real-true16")
    listing = subprocess.run(command, input=text, capture_output=True, text=True).stdout
    answers = listing.split("s_movk_i32 s0, 0x7abc")[1:]
    if len(answers) != len(instructions):
        sys.exit(f"{llvm_mc} answered for {len(answers)} of {len(instructions)} {chip} instructions")
    return [answer.strip() for answer in answers]


def mnemonic(encoding: str, text: str) -> str:
    half = text.split("::")[0 if encoding == "vopd3x" else -1]
    return re.sub("_e(32|64)$", "", half.split()[0])


def opcodes_of(llvm_mc: str, chip: str) -> set[tuple[str, int, str]]:
    keys: list[tuple[str, int]] = []
    instructions: list[bytes] = []
    for encoding in encodings(INSTRUCTION_SETS[chip]):
        for opcode in encoding.opcodes:
            for operands in encoding.operands:
                bits = (encoding.fixed_bits | opcode << encoding.opcode_shift) ^ operands
                keys.append((encoding.name, opcode))
                instructions.append(bits.to_bytes(4 * encoding.words, "little"))
    names: dict[tuple[str, int], str] = {}
    for key, text in zip(keys, disassemble(llvm_mc, chip, instructions)):
        if text:
            names.setdefault(key, mnemonic(key[0], text))
    return {(*key, name) for key, name in names.items()}


def rows(names: dict[int, str]) -> list[str]:
    """Each row is an opcode, then its name and those of the opcodes that follow it."""
    lines: list[str] = []
    for opcode, name in sorted(names.items()):
        if opcode - 1 in names and len(lines[-1]) + len(name) < LINE_WIDTH:
            lines[-1] += f" {name}"
        else:
            lines.append(f"{opcode} {name}")
    return lines


def main(llvm_mc: str) -> None:
    chips_with: dict[tuple[str, int, str], list[str]] = defaultdict(list)
    for chip in INSTRUCTION_SETS:
        for entry in opcodes_of(llvm_mc, chip):
            chips_with[entry].append(chip)
    sections: dict[str, dict[int, str]] = defaultdict(dict)
    for (encoding, opcode, name), chips in chips_with.items():
        sections[" ".join([encoding, *chips])][opcode] = name

    about = subprocess.check_output([llvm_mc, "--version"], text=True)
    version = re.findall(r"LLVM version (\S+)", about)[0]
    print(f"# Written by generate_opcodes.py from the disassembler of LLVM {version}. Do not edit.")
    print("# A heading names an encoding and the chips that have the opcodes below it.")
    print("# A row is an opcode, then its name and those of the opcodes that follow it.")
    for heading, names in sorted(sections.items()):
        print("", f"[{heading}]", *rows(names), sep="\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
