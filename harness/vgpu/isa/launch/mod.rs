//! Starts workgroups: their memory, and the registers that each wave finds set.

mod descriptor;
pub mod sram_ecc;

use descriptor::{Descriptor, Packet, UserValue};

use super::bits::ones;
use super::check::WaveId;
use super::check::wait::Outstanding;
use super::chip::{Chip, Generation};
use super::machine::UNINITIALIZED;
use super::machine::spaces::{AddressSpaces, SCRATCH_BASE, WorkgroupMemory};
use super::machine::wave::{
    EXEC, HIDDEN_FLAT_SCRATCH, NAMED_FLAT_SCRATCH, Sgpr, Status, TTMP0, Wave,
};
use super::{Dispatch, Halt};

const LDS_GRANULE: usize = 512;
/// A limit of the interpreter, which keeps a workgroup's scratch in the host's memory.
const MAX_WORKGROUP_SCRATCH: u64 = 256 << 20;

pub struct Workgroup {
    pub waves: Vec<Wave>,
    pub local: WorkgroupMemory,
    pub outstanding: Outstanding,
    /// How many it has run since it was started.
    pub instructions: u64,
}

pub struct Launch {
    chip: Chip,
    packet: Packet,
    descriptor: Descriptor,
    user_sgprs: Vec<u32>,
}

impl Launch {
    pub fn new(dispatch: &Dispatch, chip: Chip, spaces: &mut AddressSpaces) -> Result<Self, Halt> {
        let packet = Packet::parse(&dispatch.packet, chip).map_err(Halt::BadPacket)?;
        let descriptor = Descriptor::read(spaces, chip, packet.kernel_object)?;
        let mut launch = Self { chip, packet, descriptor, user_sgprs: Vec::new() };
        if launch.scratch_bytes() > MAX_WORKGROUP_SCRATCH {
            let limit = MAX_WORKGROUP_SCRATCH >> 20;
            return Err(Halt::Unsupported(format!(
                "more than {limit} MiB of scratch in a workgroup"
            )));
        }
        launch.user_sgprs = launch.user_sgprs(dispatch, spaces)?;
        Ok(launch)
    }

    pub fn descriptor_address(&self) -> u64 {
        self.packet.kernel_object
    }

    pub fn entry(&self) -> u64 {
        self.descriptor.entry()
    }

    pub fn lanes(&self) -> usize {
        self.descriptor.lanes()
    }

    pub fn declared_sgprs(&self) -> Option<usize> {
        self.descriptor.declared_sgprs()
    }

    /// The id of every workgroup, with x changing fastest.
    pub fn workgroup_ids(&self) -> impl Iterator<Item = [u32; 3]> + use<> {
        let Packet { grid, workgroup, .. } = self.packet;
        let [nx, ny, nz] = [0, 1, 2].map(|axis| grid[axis].div_ceil(workgroup[axis]));
        let nz = if nx == 0 || ny == 0 { 0 } else { nz };
        (0..nz).flat_map(move |z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])))
    }

    /// Room for a workgroup. One that has ended can be started again under another id.
    pub fn allocate(&self) -> Workgroup {
        let (vgprs, first_agpr) = self.descriptor.vector_registers();
        let wave = |_| Wave::new(self.lanes(), vgprs, first_agpr);
        let lds = (self.packet.lds_bytes as usize).next_multiple_of(LDS_GRANULE);
        let waves = self.waves_for(self.packet.workgroup);
        Workgroup {
            waves: (0..waves).map(wave).collect(),
            outstanding: Outstanding::new(self.chip, waves as usize),
            local: WorkgroupMemory::new(lds, self.scratch_bytes() as usize),
            instructions: 0,
        }
    }

    pub fn start(&self, workgroup: &mut Workgroup, id: [u32; 3]) {
        workgroup.instructions = 0;
        // A workgroup at the grid's edge is smaller.
        let Packet { grid, workgroup: full, .. } = self.packet;
        let size = [0, 1, 2].map(|axis| full[axis].min(grid[axis] - id[axis] * full[axis]));
        let waves = self.waves_for(size);
        workgroup.outstanding.clear();
        for (index, wave) in (0..).zip(&mut workgroup.waves) {
            wave.status = Status::Ended;
            if index < waves {
                wave.id = WaveId { workgroup: id, index };
                wave.restart(self.descriptor.entry(), self.descriptor.mode());
                self.set_scalars(wave, id, index, waves);
                self.set_work_items(wave, size, index);
            }
        }
    }

    fn waves_for(&self, size: [u32; 3]) -> u32 {
        size.iter().product::<u32>().div_ceil(self.lanes() as u32)
    }

    fn wave_scratch_bytes(&self) -> u64 {
        let per_lane = u64::from(self.packet.scratch_bytes).next_multiple_of(4);
        (per_lane * self.lanes() as u64).next_multiple_of(self.chip.scratch_granule())
    }

    fn scratch_bytes(&self) -> u64 {
        self.wave_scratch_bytes() * u64::from(self.waves_for(self.packet.workgroup))
    }

    fn user_sgprs(
        &self,
        dispatch: &Dispatch,
        spaces: &mut AddressSpaces,
    ) -> Result<Vec<u32>, Halt> {
        let pair = |value: u64| vec![value as u32, (value >> 32) as u32];
        let words_of = |value| match value {
            UserValue::ScratchResource => self.scratch_resource().to_vec(),
            UserValue::PacketAddress => pair(dispatch.packet_address),
            UserValue::QueueAddress => pair(dispatch.queue_address),
            UserValue::KernargAddress => pair(self.packet.kernargs),
            UserValue::DispatchId => pair(dispatch.dispatch_id),
            UserValue::FlatScratchInit if self.chip.generation == Generation::Gfx8 => {
                vec![0, self.packet.scratch_bytes]
            }
            UserValue::FlatScratchInit => pair(SCRATCH_BASE),
            UserValue::ScratchSize => vec![self.packet.scratch_bytes],
        };
        let mut words: Vec<u32> = self.descriptor.user_values().flat_map(words_of).collect();
        for word in self.descriptor.preloaded_words() {
            words.push(spaces.read_word(self.packet.kernargs.wrapping_add(4 * u64::from(word)))?);
        }
        words.resize(self.descriptor.user_sgpr_count(), UNINITIALIZED);
        Ok(words)
    }

    /// A buffer of unlimited size in which the lanes' words are interleaved.
    fn scratch_resource(&self) -> [u32; 4] {
        const SWIZZLE: u32 = 1 << 31;
        const ADD_LANE: u32 = 1 << 23;
        let index_stride = (self.lanes() / 8).ilog2() << 21;
        [
            SCRATCH_BASE as u32,
            (SCRATCH_BASE >> 32) as u32 | SWIZZLE,
            u32::MAX,
            ADD_LANE | index_stride,
        ]
    }

    fn set_scalars(&self, wave: &mut Wave, id: [u32; 3], index: u32, waves: u32) {
        let descriptor = &self.descriptor;
        let ids_in_trap_registers = self.chip.generation >= Generation::Gfx12;
        if ids_in_trap_registers {
            // On gfx1250 this has the workgroup's place in its cluster, which is of one here.
            wave.set_sgpr(TTMP0 + 6, 0);
            wave.set_sgpr(TTMP0 + 7, id[2] << 16 | id[1] & 0xffff);
            wave.set_sgpr(TTMP0 + 8, index << 25);
            wave.set_sgpr(TTMP0 + 9, id[0]);
        }
        let scratch_offset = u64::from(index) * self.wave_scratch_bytes();
        let is_architected = self.chip.has_architected_scratch();
        if descriptor.enables_scratch() && is_architected {
            let register: Sgpr =
                if self.chip.is_rdna() { HIDDEN_FLAT_SCRATCH } else { NAMED_FLAT_SCRATCH };
            wave.set_sgpr_pair(register, SCRATCH_BASE + scratch_offset);
        }

        let axes =
            (0..3).filter(|&axis| descriptor.enables_workgroup_id(axis) && !ids_in_trap_registers);
        let info =
            descriptor.enables_workgroup_info().then_some(u32::from(index == 0) << 31 | waves);
        let offset =
            (descriptor.enables_scratch() && !is_architected).then_some(scratch_offset as u32);
        let values = self.user_sgprs.iter().copied().chain(axes.map(|axis| id[axis]));
        for (register, value) in (0..).zip(values.chain(info).chain(offset)) {
            wave.set_sgpr(register, value);
        }
    }

    fn set_work_items(&self, wave: &mut Wave, size: [u32; 3], index: u32) {
        let first = index * wave.lanes as u32;
        let count = (size.iter().product::<u32>() - first).min(wave.lanes as u32);
        wave.set_sgpr_pair(EXEC, ones(count));
        let (enabled, packed) = (self.descriptor.work_item_ids(), self.chip.packs_work_item_ids());
        let mut id = [first % size[0], first / size[0] % size[1], first / size[0] / size[1]];
        for lane in 0..count as usize {
            if packed {
                wave.set_lane(0, lane, (0..enabled).map(|axis| id[axis] << (10 * axis)).sum());
            } else {
                (0..enabled).for_each(|axis| wave.set_lane(axis, lane, id[axis]));
            }
            id = match id {
                [x, y, z] if x + 1 < size[0] => [x + 1, y, z],
                [_, y, z] if y + 1 < size[1] => [0, y + 1, z],
                [.., z] => [0, 0, z + 1],
            };
        }
    }
}
