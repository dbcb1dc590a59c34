//! Builds a source with the cell's LLVM: clang, llvm-link, opt, llc and lld.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::cache::{Artifact, CachedStep};
use super::flags::{TargetFlags, words};
use super::hip::{self, HipHeaders};
use super::step::{self, DEPENDENCY_FILE, ReadFiles, ToolStep};
use super::{BuildError, BuildResult, OBJECT, device_libs, ir, object};
use crate::axis::Axis;
use crate::matrix::{KernelSource, Language};
use crate::pipeline::cell_run::CellRun;
use crate::release::{Installed, Llvm, Releases, Rocm, Tool};
use crate::results::Stage;
use crate::verdict::Failure;

const BITCODE: &str = "kernel.bc";
const IR: &str = "kernel.ll";
const LINKED: &str = "linked.bc";
const OPTIMIZED: &str = "optimized.bc";
const RELOCATABLE: &str = "kernel.o";
/// An older driver ignores `-emit-llvm`, and links device libraries whatever it is told.
const FIRST_TO_EMIT_HIP_BITCODE: u32 = 10;

pub fn build(run: &mut CellRun, source: &KernelSource) -> BuildResult<Artifact> {
    let llvm = run.llvm(Releases::llvm)?;
    let target = run.target.clone();
    let code_object_version = run.axes.code_object_version();
    let flags = TargetFlags { major: llvm.major, target: &target, code_object_version };
    let builder = LlvmBuild { llvm: &llvm, flags, source };

    let compiled = builder.compile(run)?;
    let relocatable = match source.language {
        Language::Assembly => {
            object::check(run, Stage::Compile, &compiled)?;
            compiled
        }
        Language::Ir | Language::Bitcode => {
            let module = String::from_utf8_lossy(&fs::read(&compiled.path)?).into_owned();
            if let Some(conflict) = ir::conflict(&module, &target.processor, code_object_version) {
                return Err(BuildError::failed(Failure::bad_output(Stage::Compile, conflict)));
            }
            builder.lower(run, Module { name: IR, file: &compiled })?
        }
        Language::OpenCl | Language::Hip => {
            builder.lower(run, Module { name: BITCODE, file: &compiled })?
        }
    };
    link(run, &relocatable)
}

/// Bitcode or IR.
#[derive(Clone, Copy)]
struct Module<'a> {
    /// What a command calls the file.
    name: &'a str,
    file: &'a Artifact,
}

struct LlvmBuild<'a> {
    llvm: &'a Llvm,
    flags: TargetFlags<'a>,
    source: &'a KernelSource,
}

impl LlvmBuild<'_> {
    /// Gives bitcode or IR, or for assembly a relocatable object.
    fn compile(&self, run: &mut CellRun) -> BuildResult<Artifact> {
        let result = match self.source.language {
            Language::Hip => hip::compile(run, |run, hip| self.try_to_compile(run, Some(hip)))?,
            _ => self.try_to_compile(run, None)?,
        };
        step::output_of(run, Stage::Compile, result)
    }

    fn try_to_compile(&self, run: &mut CellRun, hip: Option<HipHeaders>) -> Result<CachedStep> {
        let source = self.source;
        let (mut command, output, reads) = match source.language {
            // opt reads the module now, so that a bad one fails at `compile` and not later.
            Language::Ir | Language::Bitcode => {
                let mut command = command(self.llvm, Tool::Opt, self.flags.opt())?;
                command.extend(source.flags.iter().cloned().chain(["-S".into()]));
                (command, IR, ReadFiles::InKey)
            }
            // The assembler does not say which files `.include` brought in.
            Language::Assembly => (self.clang(&["-c"])?, RELOCATABLE, ReadFiles::Unknown),
            Language::OpenCl | Language::Hip => {
                (self.front_end(hip.as_ref())?, BITCODE, ReadFiles::Listed)
            }
        };
        command.extend([text(&source.file), "-o".into(), output.into()]);

        let release = match hip {
            Some(HipHeaders::Installed(rocm)) => &self.llvm_with_rocm(run, &rocm)?,
            _ => &self.llvm.installed,
        };
        let step = ToolStep::new(Stage::Compile, release, command, output);
        step.of_source(run, source, reads)?.try_run(run)
    }

    fn front_end(&self, hip: Option<&HipHeaders>) -> Result<Vec<String>> {
        let mut options =
            vec![format!("-O{}", self.source.optimize), "-emit-llvm".into(), "-c".into()];
        if let Some(hip) = hip {
            ensure!(
                self.llvm.major >= FIRST_TO_EMIT_HIP_BITCODE,
                "clang {} cannot stop at bitcode for HIP, as `source` needs; use `compile`, or exclude it",
                self.llvm.major
            );
            let no_search = if self.llvm.major >= 11 { "-nogpuinc" } else { "-nocudainc" };
            options.extend(hip.flags(no_search));
            options.extend(hip.folder().map(|dir| format!("-I{}", dir.display())));
        }
        // Some drivers drop -MF for device code, so these flags go straight to clang -cc1.
        let list_reads = ["-dependency-file", DEPENDENCY_FILE, "-MT", "kernel", "-sys-header-deps"];
        options.extend(list_reads.into_iter().flat_map(|flag| ["-Xclang".into(), flag.into()]));
        self.clang(&options)
    }

    /// The user's flags come last, so that they win.
    fn clang(&self, options: &[impl ToString]) -> Result<Vec<String>> {
        let mut command = command(self.llvm, Tool::Clang, self.flags.clang(self.source.language))?;
        command.extend(options.iter().map(ToString::to_string));
        command.extend(self.source.includes.iter().map(|dir| format!("-I{}", dir.display())));
        // Unlike `#include`, the assembler's `.include` does not look beside the source.
        if self.source.language == Language::Assembly {
            command.extend(self.source.file.parent().map(|dir| format!("-I{}", dir.display())));
        }
        command.extend(self.source.flags.iter().cloned());
        Ok(command)
    }

    /// This LLVM, in a container that also has the ROCm's headers.
    fn llvm_with_rocm(&self, run: &CellRun, rocm: &Rocm) -> Result<Installed> {
        let (llvm, rocm) = (&self.llvm.installed, &rocm.installed);
        let mut both = llvm.clone();
        both.container = run.context.releases.shared_container(&[llvm, rocm])?;
        both.identity += &rocm.identity;
        Ok(both)
    }

    /// Compiles bitcode to a relocatable object, and checks that against the cell.
    fn lower(&self, run: &mut CellRun, module: Module) -> BuildResult<Artifact> {
        let assumed = self.flags.likely_code_object_version();
        let mut relocatable = self.lower_for(run, module, assumed)?;
        let actual = object::check(run, Stage::Codegen, &relocatable)?.unwrap_or(assumed);

        // The device libraries were chosen for the assumed version. If the compiler's default has
        // another ABI, they would silently read the wrong hidden arguments.
        let same_abi = device_libs::abi_version(actual) == device_libs::abi_version(assumed);
        if !same_abi && !self.source.libraries.is_empty() {
            relocatable = self.lower_for(run, module, actual)?;
        }
        Ok(relocatable)
    }

    fn lower_for(&self, run: &mut CellRun, module: Module, version: u8) -> BuildResult<Artifact> {
        let (name, bitcode) = if self.source.libraries.is_empty() {
            (module.name, module.file.clone())
        } else {
            (LINKED, self.link_libraries(run, module, version)?)
        };
        let release = &self.llvm.installed;
        let level = &self.source.optimize;

        let mut opt = command(self.llvm, Tool::Opt, self.flags.opt())?;
        opt.extend(words(&format!("-O{level} {name} -o {OPTIMIZED}")));
        let opt = ToolStep::new(Stage::Codegen, release, opt, OPTIMIZED);
        let optimized = opt.reading(name, &bitcode).run(run)?;

        let back_end = ToolStep::new(Stage::Codegen, release, self.back_end()?, RELOCATABLE);
        back_end.reading(OPTIMIZED, &optimized).run(run)
    }

    /// The command that turns optimized bitcode into machine code. AMD's builds have no llc, but
    /// their clang holds the same back end.
    fn back_end(&self) -> Result<Vec<String>> {
        let llvm = self.llvm;
        let (mut command, emit_object) = if llvm.has(Tool::Llc) || !llvm.has(Tool::Clang) {
            (command(llvm, Tool::Llc, self.flags.llc())?, "-filetype=obj")
        } else {
            (command(llvm, Tool::Clang, self.flags.clang_as_llc())?, "-c")
        };
        // The back end has no levels for size.
        let level = self.source.optimize.parse::<u8>().unwrap_or(2);
        command.extend(words(&format!("-O{level} {emit_object} {OPTIMIZED} -o {RELOCATABLE}")));
        Ok(command)
    }

    fn link_libraries(
        &self,
        run: &mut CellRun,
        module: Module,
        version: u8,
    ) -> BuildResult<Artifact> {
        let libs = run.device_libs()?;
        let find = |name: &str| libs.file(name);
        let files = device_libs::choose(&self.source.libraries, &run.target, version, find);
        // A missing library is reported here, because llvm-link would not say which one it is.
        let files = files.map_err(|name| {
            let release = run.axes.name(Axis::DeviceLibs);
            let message = format!("ROCm {release} has no device library {name}");
            BuildError::failed(Failure::bad_output(Stage::Bitcode, message))
        })?;
        let options = words(&format!("{} --only-needed --internalize", module.name));
        let mut command = command(self.llvm, Tool::LlvmLink, options)?;
        command.extend(files.iter().map(|file| text(file)).chain(["-o".into(), LINKED.into()]));
        let step = ToolStep {
            depends_on: vec![libs.identity.clone()],
            mounts: vec![libs.dir.clone()],
            ..ToolStep::new(Stage::Bitcode, &self.llvm.installed, command, LINKED)
        };
        step.reading(module.name, module.file).run(run)
    }
}

fn link(run: &mut CellRun, relocatable: &Artifact) -> BuildResult<Artifact> {
    let lld = run.lld()?;
    // Without --no-undefined, a missing device function would show only when the object is loaded.
    let options = words(&format!("-shared --no-undefined {RELOCATABLE} -o {}", OBJECT));
    let step =
        ToolStep::new(Stage::Link, &lld.installed, command(&lld, Tool::Lld, options)?, OBJECT);
    let linked = step.reading(RELOCATABLE, relocatable).run(run)?;
    object::check(run, Stage::Link, &linked)?;
    Ok(linked)
}

fn command(llvm: &Llvm, tool: Tool, options: Vec<String>) -> Result<Vec<String>> {
    Ok([text(llvm.tool(tool)?)].into_iter().chain(options).collect())
}

fn text(path: &Path) -> String {
    path.display().to_string()
}
