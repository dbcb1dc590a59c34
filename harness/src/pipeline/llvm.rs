//! Builds a source with the cell's LLVM: clang, llvm-link, opt, llc and lld.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::cache::{Artifact, Record};
use super::flags::{Flags, words};
use super::halt::{Flow, Halt};
use super::hip::{self, Headers};
use super::step::{self, DEPENDENCY_FILE, Reads, ToolStep};
use super::work::Work;
use super::{device_libs, ir, object};
use crate::axis::Axis;
use crate::matrix::{Language, Source};
use crate::release::{Installed, Llvm, Releases, Rocm, Tool};
use crate::results::Stage;

const BITCODE: &str = "kernel.bc";
const IR: &str = "kernel.ll";
const LINKED: &str = "linked.bc";
const OPTIMIZED: &str = "optimized.bc";
const RELOCATABLE: &str = "kernel.o";
/// An older driver ignores `-emit-llvm`, and links device libraries whatever it is told.
const FIRST_TO_EMIT_HIP_BITCODE: u32 = 10;

pub fn build(work: &mut Work, source: &Source) -> Flow<Artifact> {
    let llvm = work.llvm(Releases::llvm)?;
    let (target, code_object_version) = (work.target.clone(), work.code_object_version());
    let flags = Flags { major: llvm.major, target: &target, code_object_version };
    let builder = Builder { llvm: &llvm, flags, source };

    let compiled = builder.compile(work)?;
    let relocatable = match source.language {
        Language::Assembly => {
            object::check(work, Stage::Compile, &compiled)?;
            compiled
        }
        Language::Ir | Language::Bitcode => {
            let module = String::from_utf8_lossy(&fs::read(&compiled.path)?).into_owned();
            if let Some(conflict) = ir::conflict(&module, &target.processor, code_object_version) {
                return Err(Halt::fail(Stage::Compile, conflict));
            }
            builder.lower(work, (IR, &compiled))?
        }
        Language::OpenCl | Language::Hip => builder.lower(work, (BITCODE, &compiled))?,
    };
    link(work, &relocatable)
}

/// Bitcode or IR, and its name in a command.
type Module<'a> = (&'a str, &'a Artifact);

struct Builder<'a> {
    llvm: &'a Llvm,
    flags: Flags<'a>,
    source: &'a Source,
}

impl Builder<'_> {
    /// Gives bitcode or IR, or for assembly a relocatable object.
    fn compile(&self, work: &mut Work) -> Flow<Artifact> {
        let (record, cached) = match self.source.language {
            Language::Hip => hip::compile(work, |work, hip| self.try_to_compile(work, Some(hip)))?,
            _ => self.try_to_compile(work, None)?,
        };
        step::conclude(work, Stage::Compile, record, cached)
    }

    fn try_to_compile(&self, work: &mut Work, hip: Option<Headers>) -> Result<(Record, bool)> {
        let source = self.source;
        let (mut command, output, reads) = match source.language {
            // Reading the module here makes its faults those of this stage.
            Language::Ir | Language::Bitcode => {
                let mut command = command(self.llvm, Tool::Opt, self.flags.opt())?;
                command.extend(source.flags.iter().cloned().chain(["-S".into()]));
                (command, IR, Reads::InKey)
            }
            // The assembler does not say which files `.include` brought in.
            Language::Assembly => (self.clang(&["-c"])?, RELOCATABLE, Reads::Unknown),
            Language::OpenCl | Language::Hip => {
                (self.front_end(hip.as_ref())?, BITCODE, Reads::Listed)
            }
        };
        command.extend([text(&source.file), "-o".into(), output.into()]);

        let release = match hip {
            Some(Headers::Installed(rocm)) => &self.beside(work, &rocm)?,
            _ => &self.llvm.installed,
        };
        let step = ToolStep::new(Stage::Compile, release, command, output);
        step.of_source(work, source, reads)?.record(work)
    }

    fn front_end(&self, hip: Option<&Headers>) -> Result<Vec<String>> {
        let mut options =
            vec![format!("-O{}", self.source.optimize), "-emit-llvm".into(), "-c".into()];
        if let Some(hip) = hip {
            ensure!(
                self.llvm.major >= FIRST_TO_EMIT_HIP_BITCODE,
                "clang {} cannot stop at bitcode for HIP, as `source` needs; use `compile`, or exclude it",
                self.llvm.major
            );
            options.extend(hip.flags(if self.llvm.major >= 11 {
                "-nogpuinc"
            } else {
                "-nocudainc"
            }));
            options.extend(hip.folder().map(|dir| format!("-I{}", dir.display())));
        }
        // Some drivers drop -MF for device code, so the compiler proper is asked.
        let list_reads = ["-dependency-file", DEPENDENCY_FILE, "-MT", "kernel", "-sys-header-deps"];
        options.extend(list_reads.into_iter().flat_map(|flag| ["-Xclang".into(), flag.into()]));
        self.clang(&options)
    }

    /// The user's flags come last, so that they win.
    fn clang(&self, options: &[impl ToString]) -> Result<Vec<String>> {
        let mut command = command(self.llvm, Tool::Clang, self.flags.clang(self.source.language))?;
        command.extend(options.iter().map(ToString::to_string));
        let beside =
            self.source.file.parent().filter(|_| self.source.language == Language::Assembly);
        let includes = self.source.includes.iter().map(PathBuf::as_path).chain(beside);
        command.extend(includes.map(|dir| format!("-I{}", dir.display())));
        command.extend(self.source.flags.iter().cloned());
        Ok(command)
    }

    /// This LLVM, at a container where that ROCm is present too.
    fn beside(&self, work: &Work, rocm: &Rocm) -> Result<Installed> {
        let (llvm, rocm) = (&self.llvm.installed, &rocm.installed);
        let mut both = llvm.clone();
        both.container = work.context.releases.shared_container(&[llvm, rocm])?;
        both.identity += &rocm.identity;
        Ok(both)
    }

    /// From bitcode to a relocatable object that is what the cell asked for.
    fn lower(&self, work: &mut Work, module: Module) -> Flow<Artifact> {
        let assumed = self.flags.likely_code_object_version();
        let mut relocatable = self.lower_for(work, module, assumed)?;
        let actual = object::check(work, Stage::Codegen, &relocatable)?.unwrap_or(assumed);

        // Device libraries of the wrong ABI would read the wrong hidden arguments, silently.
        let same_abi = device_libs::abi_version(actual) == device_libs::abi_version(assumed);
        if !same_abi && !self.source.libraries.is_empty() {
            relocatable = self.lower_for(work, module, actual)?;
        }
        Ok(relocatable)
    }

    fn lower_for(&self, work: &mut Work, module: Module, version: u8) -> Flow<Artifact> {
        let (name, bitcode) = match self.source.libraries.is_empty() {
            true => (module.0, module.1.clone()),
            false => (LINKED, self.link_libraries(work, module, version)?),
        };
        let (release, level) = (&self.llvm.installed, &self.source.optimize);

        let mut opt = command(self.llvm, Tool::Opt, self.flags.opt())?;
        opt.extend(words(&format!("-O{level} {name} -o {OPTIMIZED}")));
        let opt = ToolStep::new(Stage::Codegen, release, opt, OPTIMIZED);
        let optimized = opt.reading(name, &bitcode).run(work)?;

        // llc has no levels for size.
        let level = level.parse::<u8>().unwrap_or(2);
        let mut llc = command(self.llvm, Tool::Llc, self.flags.llc())?;
        llc.extend(words(&format!("-O{level} -filetype=obj {OPTIMIZED} -o {RELOCATABLE}")));
        let llc = ToolStep::new(Stage::Codegen, release, llc, RELOCATABLE);
        llc.reading(OPTIMIZED, &optimized).run(work)
    }

    fn link_libraries(
        &self,
        work: &mut Work,
        (name, module): Module,
        version: u8,
    ) -> Flow<Artifact> {
        let libs = work.device_libs()?;
        // llvm-link would not say which file is missing.
        let files = device_libs::choose(&self.source.libraries, &work.target, version, |name| {
            libs.file(name)
        })
        .map_err(|name| {
            let release = work.cell.axes.name(Axis::DeviceLibs);
            Halt::fail(Stage::Bitcode, format!("ROCm {release} has no device library {name}"))
        })?;
        let options = words(&format!("{name} --only-needed --internalize"));
        let mut command = command(self.llvm, Tool::LlvmLink, options)?;
        command.extend(files.iter().map(|file| text(file)).chain(["-o".into(), LINKED.into()]));
        let step = ToolStep {
            depends_on: vec![libs.identity.clone()],
            mounts: vec![libs.dir.clone()],
            ..ToolStep::new(Stage::Bitcode, &self.llvm.installed, command, LINKED)
        };
        step.reading(name, module).run(work)
    }
}

fn link(work: &mut Work, relocatable: &Artifact) -> Flow<Artifact> {
    let lld = work.lld()?;
    // Without --no-undefined, lld leaves a missing device function for the loader to trip over.
    let options = words(&format!("-shared --no-undefined {RELOCATABLE} -o {}", object::NAME));
    let step = ToolStep::new(
        Stage::Link,
        &lld.installed,
        command(&lld, Tool::Lld, options)?,
        object::NAME,
    );
    let linked = step.reading(RELOCATABLE, relocatable).run(work)?;
    object::check(work, Stage::Link, &linked)?;
    Ok(linked)
}

fn command(llvm: &Llvm, tool: Tool, options: Vec<String>) -> Result<Vec<String>> {
    Ok([text(llvm.tool(tool)?)].into_iter().chain(options).collect())
}

fn text(path: &Path) -> String {
    path.display().to_string()
}
