//! The files in `/sys` and `/dev` of a machine with virtual GPUs.
//!
//! They are all that the virtual driver is told: it emulates whichever GPUs it finds in them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::chip::VirtualChip;
use super::linux::{self, Linux};
use super::queue_sizes::QueueSizes;
use super::topology::{self, KFD_DEVICE, MODULE, SRAM_ECC, TOPOLOGY};

/// The variable that names the folder with these files, for the virtual driver.
pub const MACHINE_VARIABLE: &str = "ROCMATRIX_VGPU_MACHINE";
/// The module parameter that, at 0, starts every process with xnack on.
pub const NO_RETRY: &str = "sys/module/amdgpu/parameters/noretry";
pub const MEMORY_BYTES: u64 = 8 << 30;

/// This is kept small, because the runtime's own kernels launch waves for every compute unit.
const COMPUTE_UNITS: u64 = 8;
const CPU_CORES: u64 = 4;
const FIRST_GPU_ID: u64 = 1000;
const FIRST_RENDER_MINOR: u64 = 128;
const FIRST_SIMD_ID: u64 = 0x8000_1000;
const HIVE_ID: u64 = 0x4849_5645;
const AMD_VENDOR_ID: u64 = 0x1002;

const SHARES_PAGE_TABLES: u64 = 1 << 1;
const LEGACY_DOORBELLS: u64 = 1 << 12;
const AQL_DOORBELLS: u64 = 2 << 12;
const DOUBLE_MAPPED_RING: u64 = 1 << 14;
const SHARED_VIRTUAL_MEMORY: u64 = 1 << 27;
/// Compilers build for the second revision of gfx1250. On the first, ROCr 10.2 starts only if it
/// finds a library that translates such code.
const SECOND_REVISION: u64 = 1 << 22;
/// Without this, ROCr 6.4 and later cannot start a second time in one process.
const DEBUG_FIRMWARE: u64 = 1 << 29;

const SYSTEM_HEAP: u64 = 0;
/// Video memory that the CPU can see all of. It needs links in both directions.
const PUBLIC_HEAP: u64 = 1;
const PCIE_LINK: u64 = 2;
const GPU_DATA_CACHE: u64 = 9;

#[derive(Debug, Clone, Default)]
pub struct Machine {
    /// A GPU that shares node 0 with the CPU.
    pub apu: Option<Card>,
    /// These are nodes 1, 2 and so on.
    pub cards: Vec<Card>,
    pub xnack: bool,
    /// With none, the driver accepts any queue.
    pub linux: Option<Linux>,
}

/// One virtual GPU.
#[derive(Debug, Clone, Copy)]
pub struct Card {
    pub chip: VirtualChip,
    pub sram_ecc: bool,
    /// Zero where the GPU has none.
    pub unique_id: u64,
}

type Properties = Vec<(&'static str, u64)>;

/// The content of each file, by its path below the root.
#[derive(Debug, Default, serde::Serialize)]
pub struct Files(BTreeMap<PathBuf, String>);

impl Machine {
    pub fn files(&self) -> Files {
        let mut files = Files::default();
        files.add_line(KFD_DEVICE, "");
        files.add_line("proc/modules", "amdgpu 1 0 - Live 0x0");
        files.add_line(format!("{MODULE}/initstate"), "live");
        files.add_line(NO_RETRY, u8::from(!self.xnack));
        files.add_line(format!("{TOPOLOGY}/generation_id"), 1);
        let platform = [("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)];
        files.add_table(format!("{TOPOLOGY}/system_properties"), &platform);
        if let Some(linux) = self.linux {
            files.add_line(linux::RELEASE_FILE, linux);
        }

        let card_nodes: Vec<u64> = (1..=self.cards.len() as u64).collect();
        files.add_node(0, self.apu.as_ref(), &card_nodes, self.linux);
        for (node, card) in card_nodes.into_iter().zip(&self.cards) {
            files.add_node(node, Some(card), &[0], self.linux);
        }
        files
    }
}

impl Files {
    pub fn write(&self, root: &Path) -> io::Result<()> {
        for (path, content) in &self.0 {
            let path = root.join(path);
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            fs::write(path, content)?;
        }
        Ok(())
    }

    fn add_node(
        &mut self,
        node: u64,
        card: Option<&Card>,
        linked_to: &[u64],
        linux: Option<Linux>,
    ) {
        let dir = format!("{TOPOLOGY}/nodes/{node}");
        let is_cpu = node == 0;
        let mut properties = vec![
            ("cpu_cores_count", if is_cpu { CPU_CORES } else { 0 }),
            ("cpu_core_id_base", if is_cpu { first_apic_id() } else { 0 }),
            ("max_engine_clk_ccompute", 3000),
            ("mem_banks_count", 1),
            ("caches_count", card.is_some().into()),
            ("io_links_count", linked_to.len() as u64),
        ];
        self.add_line(
            format!("{dir}/gpu_id"),
            if card.is_some() { FIRST_GPU_ID + node } else { 0 },
        );
        if let Some(card) = card {
            properties.extend(gpu_properties(card, node, linux));
            properties.extend(stated_queue_sizes(card.chip, linux, &properties));
            self.add_line(
                format!("{dir}/name"),
                card.chip.identity.asic_names.first().unwrap_or(&""),
            );
            self.add_line(topology::render_device(FIRST_RENDER_MINOR + node), "");
            self.add_table(format!("{dir}/caches/0/properties"), &cache_properties(node));
        }
        self.add_table(format!("{dir}/properties"), &properties);

        let heap = if is_cpu { SYSTEM_HEAP } else { PUBLIC_HEAP };
        self.add_table(format!("{dir}/mem_banks/0/properties"), &bank_properties(heap));
        for (link, &other) in linked_to.iter().enumerate() {
            self.add_table(
                format!("{dir}/io_links/{link}/properties"),
                &link_properties(node, other),
            );
        }
    }

    fn add_line(&mut self, path: impl Into<PathBuf>, content: impl Display) {
        self.0.insert(path.into(), format!("{content}\n"));
    }

    fn add_table(&mut self, path: String, properties: &[(&str, u64)]) {
        let lines = properties.iter().map(|(key, value)| format!("{key} {value}\n"));
        self.0.insert(path.into(), lines.collect());
    }
}

fn gpu_properties(card: &Card, node: u64, linux: Option<Linux>) -> Properties {
    let chip = card.chip;
    let (simds_per_unit, waves_per_simd, lanes) = match chip.generation() {
        ..10 => (4, 10, 64),
        // Some runtimes size a queue by the number of waves, which matters where Linux checks it.
        10 if linux.is_some() && chip.processor.starts_with("gfx101") => (2, 20, 32),
        _ if chip.is_gfx1250() => (4, 16, 32),
        _ => (2, 16, 32),
    };
    let queues =
        if chip.generation() < 9 { LEGACY_DOORBELLS | DOUBLE_MAPPED_RING } else { AQL_DOORBELLS };
    let sram_ecc = if card.sram_ecc { SRAM_ECC } else { 0 };
    let revision = if chip.is_gfx1250() { SECOND_REVISION } else { 0 };
    let host_memory = match (node, chip.generation()) {
        (0, _) => SHARES_PAGE_TABLES,
        (_, 9..) => SHARED_VIRTUAL_MEMORY,
        _ => 0,
    };
    vec![
        ("gfx_target_version", chip.kfd_version().into()),
        ("vendor_id", AMD_VENDOR_ID),
        ("device_id", chip.identity.device_id.into()),
        ("location_id", (node + 1) << 8),
        ("unique_id", card.unique_id),
        ("drm_render_minor", FIRST_RENDER_MINOR + node),
        ("capability", host_memory | queues | sram_ecc | revision | DEBUG_FIRMWARE),
        ("simd_count", COMPUTE_UNITS * simds_per_unit),
        ("simd_id_base", first_simd_id(node)),
        ("simd_per_cu", simds_per_unit),
        ("max_waves_per_simd", waves_per_simd),
        ("wave_front_size", lanes),
        ("array_count", 2),
        ("simd_arrays_per_engine", 1),
        ("cu_per_simd_array", COMPUTE_UNITS / 2),
        ("num_xcc", 1),
        ("lds_size_in_kb", chip.lds_kilobytes()),
        ("hive_id", if chip.is_in_hive() { HIVE_ID } else { 0 }),
        ("num_gws", if chip.has_global_wave_sync() { 64 } else { 0 }),
        ("max_slots_scratch_cu", 32),
        ("num_cp_queues", 24),
        ("num_sdma_engines", 2),
        ("num_sdma_queues_per_engine", 8),
        ("max_engine_clk_fcompute", 1500),
        // Newer firmware for these chips reclaims scratch by a protocol that we do not implement.
        ("fw_version", if chip.is_multi_die() { 20 } else { 1000 }),
        ("sdma_fw_version", 1000),
    ]
}

/// What a newer Linux adds to a GPU's properties, so that the runtime need not work it out.
fn stated_queue_sizes(chip: VirtualChip, linux: Option<Linux>, others: &Properties) -> Properties {
    let Some(rules) = linux.and_then(Linux::queue_rules).filter(|rules| rules.states_sizes) else {
        return Vec::new();
    };
    let property = |name: &str| others.iter().find(|(key, _)| *key == name).map_or(0, |it| it.1);
    let sizes = QueueSizes::of(chip, rules, property);
    vec![("cwsr_size", sizes.save_area), ("ctl_stack_size", sizes.control_stack)]
}

fn cache_properties(node: u64) -> Properties {
    vec![
        ("processor_id_low", first_simd_id(node)),
        ("level", 1),
        ("size", 16),
        ("cache_line_size", 64),
        ("type", GPU_DATA_CACHE),
        ("sibling_map", 1),
    ]
}

fn bank_properties(heap: u64) -> Properties {
    vec![("heap_type", heap), ("size_in_bytes", MEMORY_BYTES), ("width", 64), ("mem_clk_max", 1000)]
}

fn link_properties(from: u64, to: u64) -> Properties {
    vec![("type", PCIE_LINK), ("node_from", from), ("node_to", to), ("weight", 20), ("flags", 1)]
}

fn first_simd_id(node: u64) -> u64 {
    FIRST_SIMD_ID + node * 0x100
}

/// The runtime looks the CPU's node up in the real `/proc/cpuinfo` by this number.
fn first_apic_id() -> u64 {
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let ids = cpus.lines().filter_map(|line| line.strip_prefix("apicid")?.split_once(':'));
    ids.filter_map(|(_, id)| id.trim().parse().ok()).min().unwrap_or(0)
}
