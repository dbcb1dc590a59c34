//! A stand-in for a machine with GPUs.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rocmatrix::vgpu::chip::VirtualChip;
use rocmatrix::vgpu::machine::{Card, MACHINE_VARIABLE, Machine};
use rocmatrix::vgpu::topology::TOPOLOGY;
use serde_json::Value;

use crate::support::{Output, Project, assert_contains, verdict};

pub const VIRTUAL_DRIVER: &str = concat!(env!("OUT_DIR"), "/libvgpu.so");
pub const FAILING_PROGRAM: &str = "[kernel.program]\nrun = 'false'";

pub struct Rig {
    pub project: Project,
    /// The folder that stands in for `/`.
    pub root: String,
}

pub fn card(processor: &str) -> Card {
    Card { chip: VirtualChip::named(processor).unwrap(), sram_ecc: false, unique_id: 0 }
}

fn cards(processors: &[&str]) -> Vec<Card> {
    processors.iter().map(|it| card(it)).collect()
}

impl Rig {
    /// The GPUs are nodes 1, 2 and so on, with render nodes from 129.
    pub fn with(processors: &[&str]) -> Self {
        Self::new(&Machine { cards: cards(processors), ..Machine::default() })
    }

    /// A gfx902 shares node 0 with the CPU.
    pub fn with_apu_beside(processors: &[&str]) -> Self {
        Self::new(&Machine {
            apu: Some(card("gfx902")),
            cards: cards(processors),
            ..Machine::default()
        })
    }

    pub fn new(machine: &Machine) -> Self {
        let project = Project::new();
        let root = project.path("root");
        machine.files().write(&root).unwrap();
        project.write("root/dev/kmsg", "6,1,1,-;amdgpu: this was logged before the run\n");
        let rig = Self { project, root: root.display().to_string() };
        rig.write_matrix(VIRTUAL_DRIVER, "");
        rig
    }

    pub fn write_matrix(&self, preload: &str, kernels: &str) {
        let root = &self.root;
        let matrix = format!(
            r#"
            [matrix]
            rocm = ["6.3"]
            llvm = ["19"]
            target = ["native"]
            kernel = ["saxpy"]
            env = {{ LD_PRELOAD = "{preload}", {MACHINE_VARIABLE} = "{root}" }}
            {kernels}
            "#
        );
        self.project.write("matrix.toml", matrix);
    }

    pub fn override_version(&self, version: &str) {
        self.set_env("HSA_OVERRIDE_GFX_VERSION", version);
    }

    pub fn set_env(&self, name: &str, value: &str) {
        self.edit("matrix.toml", "LD_PRELOAD =", &format!("{name} = '{value}', LD_PRELOAD ="));
    }

    /// `file` is relative to the folder of the topology's nodes.
    pub fn edit_topology(&self, file: &str, old: &str, new: &str) {
        self.edit(&format!("root/{TOPOLOGY}/nodes/{file}"), old, new);
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.project.read(file);
        assert_contains(&text, old);
        self.project.write(file, text.replace(old, new));
    }

    pub fn deny(&self, device: &str) {
        fs::set_permissions(format!("{}{device}", self.root), Permissions::from_mode(0o000))
            .unwrap();
    }

    pub fn command(&self, args: &str) -> Command {
        let mut command = without_privileges(self.project.command(args));
        command.env("ROCMATRIX_SYSROOT", &self.root).env_remove("ROCR_VISIBLE_DEVICES");
        command
    }

    pub fn rocmatrix(&self, args: &str) -> Output {
        Output::of(&mut self.command(args))
    }

    /// Runs on "hardware", expecting this exit code.
    pub fn run(&self, args: &str, code: i32) -> Vec<Value> {
        self.rocmatrix(&format!("run --device hardware {args}")).expect(code);
        self.project.cells()
    }
}

/// Root could open any device, so it gives that right up.
fn without_privileges(command: Command) -> Command {
    if !rustix::process::geteuid().is_root() {
        return command;
    }
    let mut wrapped = Command::new("/usr/bin/setpriv");
    let rights = "-dac_override,-dac_read_search";
    wrapped.args(["--bounding-set", rights, "--inh-caps", rights]);
    wrapped.arg(command.get_program()).args(command.get_args());
    wrapped.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    wrapped.current_dir(command.get_current_dir().unwrap());
    wrapped
}

/// Such as `gfx900 pass shutdown on node 1`, sorted.
pub fn placements(cells: &[Value]) -> Vec<String> {
    let place = |cell: &Value| {
        let node = cell["runtime"]["gpu_node"].as_u64().map(|node| format!(" on node {node}"));
        format!("{} {}{}", cell["gpu"].as_str().unwrap(), verdict(cell), node.unwrap_or_default())
    };
    let mut placements: Vec<_> = cells.iter().map(place).collect();
    placements.sort();
    placements
}

pub fn message(cell: &Value) -> &str {
    cell["message"].as_str().unwrap_or_else(|| panic!("no message in {cell:#}"))
}

pub fn gpu_agents(cell: &Value) -> Vec<&Value> {
    let agents = cell["runtime"]["agents"].as_array().unwrap();
    agents.iter().filter(|agent| agent["is_gpu"] == true).collect()
}

pub fn find<'a>(cells: &'a [Value], gpu: &str, kernel: &str) -> &'a Value {
    cells.iter().find(|cell| cell["gpu"] == gpu && cell["kernel"] == kernel).unwrap()
}
