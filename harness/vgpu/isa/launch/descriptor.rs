//! The dispatch packet and the kernel descriptor, as the command processor reads them.

use crate::vgpu::isa::bits::{Bits, little_endian};
use crate::vgpu::isa::chip::Chip;
use crate::vgpu::isa::chip::Generation::Gfx12;
use crate::vgpu::isa::machine::spaces::AddressSpaces;
use crate::vgpu::isa::machine::wave::Mode;
use crate::vgpu::isa::{Halt, PacketError};

const MAX_WORKGROUP_SIZE: u64 = 1024;

pub struct Packet {
    pub workgroup: [u32; 3],
    /// In work-items.
    pub grid: [u32; 3],
    /// For each work-item.
    pub scratch_bytes: u32,
    pub lds_bytes: u32,
    pub kernel_object: u64,
    pub kernargs: u64,
}

impl Packet {
    pub fn parse(bytes: &[u8; 64], chip: Chip) -> Result<Self, PacketError> {
        let field = |at: usize, len: usize| little_endian(&bytes[at..at + len]);
        let dimensions = field(2, 2).bits(1, 0) as usize;
        let sizes = |at, len| {
            std::array::from_fn(|axis| {
                if axis < dimensions { field(at + axis * len, len) as u32 } else { 1 }
            })
        };
        let packet = Self {
            workgroup: sizes(4, 2),
            grid: sizes(12, 4),
            scratch_bytes: field(24, 4) as u32,
            lds_bytes: field(28, 4) as u32,
            kernel_object: field(32, 8),
            kernargs: field(40, 8),
        };
        let items: u64 = packet.workgroup.map(u64::from).iter().product();
        if dimensions == 0 {
            Err(PacketError::Dimensions)
        } else if !(1..=MAX_WORKGROUP_SIZE).contains(&items) {
            Err(PacketError::WorkgroupSize)
        } else if packet.lds_bytes > chip.max_lds_bytes() {
            Err(PacketError::GroupSegmentSize)
        } else if packet.kernel_object == 0 {
            Err(PacketError::NullCode)
        } else {
            Ok(packet)
        }
    }
}

/// The values that a kernel can ask for in its first SGPRs, in the order in which it gets them.
#[derive(Debug, Clone, Copy)]
pub enum UserValue {
    ScratchResource,
    PacketAddress,
    QueueAddress,
    KernargAddress,
    DispatchId,
    FlatScratchInit,
    ScratchSize,
}

/// The descriptor of code object v3 and later. The `amd_kernel_code_t` of v2 has everything that
/// the hardware reads at the same offsets.
pub struct Descriptor {
    chip: Chip,
    entry: u64,
    rsrc1: u32,
    rsrc2: u32,
    rsrc3: u32,
    properties: u32,
}

impl Descriptor {
    pub fn read(spaces: &mut AddressSpaces, chip: Chip, address: u64) -> Result<Self, Halt> {
        let mut bytes = [0; 64];
        spaces.read_global(address, &mut bytes)?;
        let word = |at: usize| little_endian(&bytes[at..at + 4]) as u32;
        Ok(Self {
            chip,
            entry: address.wrapping_add(little_endian(&bytes[16..24])),
            rsrc3: word(44),
            rsrc1: word(48),
            rsrc2: word(52),
            properties: word(56),
        })
    }

    pub fn entry(&self) -> u64 {
        // The hardware's register has no room for the lowest eight bits.
        const ALIGNMENT: u64 = 256;
        // Code that loads the arguments itself comes first, for firmware that cannot preload.
        const PRELOAD_FALLBACK: u64 = 256;
        let has_fallback = !self.preloaded_words().is_empty() && !self.chip.is_gfx1250();
        let skipped = if has_fallback { PRELOAD_FALLBACK } else { 0 };
        (self.entry & !(ALIGNMENT - 1)).wrapping_add(skipped)
    }

    pub fn lanes(&self) -> usize {
        let asks_for_32 = self.chip.is_rdna() && self.properties.bit(10);
        if asks_for_32 || self.chip.is_gfx1250() { 32 } else { 64 }
    }

    /// How many vector registers a wave has, and which of them is the first accumulation register.
    pub fn vector_registers(&self) -> (usize, usize) {
        let count = self.chip.allocated_vgprs(self.rsrc1.bits(5, 0) as usize + 1, self.lanes());
        if self.chip.is_cdna2_or_later() {
            (count, 4 * (self.rsrc3.bits(5, 0) as usize + 1))
        } else if self.chip.has_separate_accumulators() {
            (2 * count, count)
        } else {
            (count, count)
        }
    }

    /// `None` from gfx10 on, where every wave has all of them.
    pub fn declared_sgprs(&self) -> Option<usize> {
        (!self.chip.is_rdna()).then(|| 8 * (self.rsrc1.bits(9, 6) as usize + 1))
    }

    pub fn mode(&self) -> Mode {
        let (clamps_nan, is_ieee) = (self.rsrc1.bits(21, 21), self.rsrc1.bits(23, 23));
        // gfx12 has given those two bits other jobs.
        let flags = if self.chip.generation < Gfx12 { clamps_nan << 8 | is_ieee << 9 } else { 0 };
        let clamps_overflow = self.rsrc1.bits(26, 26);
        Mode(self.rsrc1.bits(19, 12) | flags | clamps_overflow << 23)
    }

    pub fn user_values(&self) -> impl Iterator<Item = UserValue> {
        use UserValue::*;
        let all = [
            ScratchResource,
            PacketAddress,
            QueueAddress,
            KernargAddress,
            DispatchId,
            FlatScratchInit,
            ScratchSize,
        ];
        (0..).zip(all).filter(|&(bit, _)| self.properties.bit(bit)).map(|(_, value)| value)
    }

    /// The words of the kernel's arguments that follow the user values.
    pub fn preloaded_words(&self) -> std::ops::Range<u32> {
        let first = self.properties.bits(31, 23);
        let count = if self.chip.preloads_arguments() { self.properties.bits(22, 16) } else { 0 };
        first..first + count
    }

    /// The system SGPRs start at this register, however many the user values really need.
    pub fn user_sgpr_count(&self) -> usize {
        self.rsrc2.bits(if self.chip.is_gfx1250() { 6 } else { 5 }, 1) as usize
    }

    pub fn enables_scratch(&self) -> bool {
        self.rsrc2.bit(0)
    }

    pub fn enables_workgroup_id(&self, axis: usize) -> bool {
        self.rsrc2.bit(7 + axis as u32)
    }

    pub fn enables_workgroup_info(&self) -> bool {
        self.rsrc2.bit(10)
    }

    /// How many of the work-item's three ids the kernel gets.
    pub fn work_item_ids(&self) -> usize {
        (self.rsrc2.bits(12, 11) as usize + 1).min(3)
    }
}
