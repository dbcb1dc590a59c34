//! Whether a kernel was built to run with SRAM ECC on.
//!
//! With it on, a load into one half of a register clears the other half, and rocBLAS relies on that.
//! With it off, the other half is kept, and code that LLVM builds for that setting relies on this.
//! So the interpreter follows the code object, whose header the runtime loads along with the code.

use crate::vgpu::isa::bits::{Bits, little_endian};
use crate::vgpu::isa::{Memory, Region};

const PAGE: u64 = 4096;
/// The start of an ELF header of 64 bits for the HSA runtime.
const IDENTITY: u64 = u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\x40");
const PROGRAM_HEADER_BYTES: u64 = 56;

pub fn is_built_for_it(memory: &dyn Memory, descriptor: u64) -> bool {
    let Some(region) = memory.region(descriptor) else { return false };
    let pages = (0..=descriptor / PAGE).rev().map(|page| page * PAGE);
    let mut headers = pages.map_while(|address| Some((address, number(&region, address, 8)?)));
    let header = headers.find(|&(_, start)| start == IDENTITY);
    header.and_then(|(address, _)| by_header(&region, address, descriptor)) == Some(true)
}

/// `None` if the header is that of another object.
fn by_header(region: &Region, header: u64, descriptor: u64) -> Option<bool> {
    let field = |offset: u64, len| number(region, header.wrapping_add(offset), len);
    let (abi_version, segments, flags, count) =
        (field(8, 1)?, field(32, 8)?, field(48, 4)?, field(56, 2)?);
    (0..count).find(|index| {
        let segment = segments.wrapping_add(index * PROGRAM_HEADER_BYTES);
        let [start, len] = [16, 40].map(|at| field(segment.wrapping_add(at), 8).unwrap_or(0));
        (descriptor - header).wrapping_sub(start) < len
    })?;
    // Code object v3 has one bit for it. Later ones have two, of which the lower says "on" or "any".
    Some(flags.bit(if abi_version < 2 { 9 } else { 10 }))
}

fn number(region: &Region, address: u64, len: usize) -> Option<u64> {
    let bytes = &mut [0; 8][..len];
    region.read(address, bytes).map(|()| little_endian(bytes))
}
