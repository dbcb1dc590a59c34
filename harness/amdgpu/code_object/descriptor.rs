//! The record from which the GPU sets up a kernel: the 64-byte `NAME.kd` of version 3 and later,
//! or the 256-byte `amd_kernel_code_t` that precedes the code in version 2.

use serde::Serialize;

use super::field;

const KERNARG_POINTER: u32 = 1 << 3;
const WAVE_32: u32 = 1 << 10;
const DYNAMIC_STACK: u32 = 1 << 11;
const V2_DYNAMIC_STACK: u32 = 1 << 20;
/// How many registers each of the low property bits asks for: the private segment buffer, the
/// dispatch, queue and kernarg pointers, the dispatch id, flat scratch, the private segment size.
const USER_SGPRS: [u32; 7] = [4, 2, 2, 2, 2, 2, 1];

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Descriptor {
    pub address: u64,
    /// From the descriptor to the first instruction.
    pub entry_offset: i64,
    pub group_segment_size: u32,
    pub private_segment_size: u32,
    /// LLVM 12 and earlier leave this 0 in version 3.
    pub kernarg_size: u32,
    pub wave_size: u32,
    pub uses_dynamic_stack: bool,
    pub rsrc1: u32,
    pub rsrc2: u32,
    pub properties: u32,
}

impl Descriptor {
    pub(super) fn read(address: u64, bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.get(..64)?;
        let properties = u16::from_le_bytes(field(bytes, 56)?).into();
        Some(Self {
            address,
            entry_offset: i64::from_le_bytes(field(bytes, 16)?),
            group_segment_size: word(bytes, 0)?,
            private_segment_size: word(bytes, 4)?,
            kernarg_size: word(bytes, 8)?,
            wave_size: if properties & WAVE_32 == 0 { 64 } else { 32 },
            uses_dynamic_stack: properties & DYNAMIC_STACK != 0,
            rsrc1: word(bytes, 48)?,
            rsrc2: word(bytes, 52)?,
            properties,
        })
    }

    /// The fields that are not named here have the same offsets as in later versions.
    pub(super) fn read_v2(address: u64, bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.get(..256)?;
        let properties = word(bytes, 56)?;
        Some(Self {
            private_segment_size: word(bytes, 60)?,
            group_segment_size: word(bytes, 64)?,
            kernarg_size: word(bytes, 72)?,
            uses_dynamic_stack: properties & V2_DYNAMIC_STACK != 0,
            properties,
            ..Self::read(address, bytes)?
        })
    }

    pub fn entry(&self) -> u64 {
        self.address.wrapping_add_signed(self.entry_offset)
    }

    pub fn has_kernarg_pointer(&self) -> bool {
        self.properties & KERNARG_POINTER != 0
    }

    /// How many scalar registers the GPU fills before the kernel starts.
    pub fn user_sgprs(&self, processor: &str) -> u32 {
        self.rsrc2 >> 1 & if processor.starts_with("gfx125") { 0x3f } else { 0x1f }
    }

    /// How many scalar registers it takes to hold all the values that the properties ask for.
    pub fn user_sgprs_needed(&self) -> u32 {
        let enabled = |(bit, _): &(usize, u32)| self.properties >> bit & 1 != 0;
        USER_SGPRS.into_iter().enumerate().filter(enabled).map(|(_, count)| count).sum()
    }
}

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    field(bytes, offset).map(u32::from_le_bytes)
}
