//! Builds a source with the cell's LLVM: clang, llvm-link, opt, llc and lld.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::cache::Artifact;
use super::flags::{Flags, words};
use super::halt::{Flow, Halt};
use super::step::{self, DEPENDENCY_FILE, Reads, ToolStep};
use super::work::Work;
use super::{device_libs, object};
use crate::matrix::{Language, Source};
use crate::release::{Installed, Llvm, Releases, Rocm, Tool};
use crate::results::Stage;

const BITCODE: &str = "kernel.bc";
const LINKED: &str = "linked.bc";
const OPTIMIZED: &str = "optimized.bc";
const RELOCATABLE: &str = "kernel.o";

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
        _ => builder.lower(work, &compiled)?,
    };
    link(work, &relocatable)
}

struct Builder<'a> {
    llvm: &'a Llvm,
    flags: Flags<'a>,
    source: &'a Source,
}

impl Builder<'_> {
    /// Gives bitcode, or for assembly a relocatable object.
    fn compile(&self, work: &mut Work) -> Flow<Artifact> {
        let source = self.source;
        let hip = self.hip_for_headers(work)?;
        let (mut command, output, reads) = match source.language {
            // Reading the module here makes its faults those of this stage.
            Language::Ir | Language::Bitcode => {
                let mut command = command(self.llvm, Tool::Opt, self.flags.opt())?;
                command.extend(source.flags.iter().cloned());
                (command, BITCODE, Reads::InKey)
            }
            // The assembler does not say which files `.include` brought in.
            Language::Assembly => (self.clang(&["-c"])?, RELOCATABLE, Reads::Unknown),
            Language::OpenCl | Language::Hip => {
                (self.front_end(hip.as_deref())?, BITCODE, Reads::Listed)
            }
        };
        command.extend([text(&source.file), "-o".into(), output.into()]);

        let release = match &hip {
            Some(hip) => &self.beside(work, hip)?,
            None => &self.llvm.installed,
        };
        let step = ToolStep::new(Stage::Compile, release, command, output);
        let (record, cached) = step.of_source(work, source, reads)?.record(work)?;
        if hip.is_some() && record.finished.output.contains("'hip/hip_runtime.h' file not found") {
            let rocm = &work.cell.axes.rocm;
            return Err(anyhow!(
                "ROCm {rocm} came without HIP's headers; use a release that has them"
            )
            .into());
        }
        step::conclude(work, Stage::Compile, record, cached)
    }

    fn front_end(&self, hip: Option<&Rocm>) -> Result<Vec<String>> {
        let mut options =
            vec![format!("-O{}", self.source.optimize), "-emit-llvm".into(), "-c".into()];
        match hip {
            Some(hip) => {
                let prefix = hip.installed.prefix.display();
                options.extend([format!("--rocm-path={prefix}"), format!("-I{prefix}/include")]);
            }
            None if self.source.language == Language::Hip => options.extend(self.flags.bare_hip()),
            None => {}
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

    /// The cell's ROCm, if the source includes HIP's headers.
    fn hip_for_headers(&self, work: &mut Work) -> Result<Option<Arc<Rocm>>> {
        if self.source.language != Language::Hip {
            return Ok(None);
        }
        let file = &self.source.file;
        let text = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let includes_hip =
            |line: &str| line.trim_start().starts_with('#') && line.contains("hip/hip_");
        let wanted = String::from_utf8_lossy(&text).lines().any(includes_hip);
        wanted.then(|| work.rocm(Releases::hip)).transpose()
    }

    /// This LLVM, at a site where that ROCm is present too.
    fn beside(&self, work: &Work, rocm: &Rocm) -> Result<Installed> {
        let (llvm, rocm) = (&self.llvm.installed, &rocm.installed);
        let mut both = llvm.clone();
        both.site = work.workshop.releases.shared_site(&[llvm, rocm])?;
        both.identity += &rocm.identity;
        Ok(both)
    }

    /// From bitcode to a relocatable object that is what the cell asked for.
    fn lower(&self, work: &mut Work, bitcode: &Artifact) -> Flow<Artifact> {
        let assumed = self.flags.likely_code_object_version();
        let mut relocatable = self.lower_for(work, bitcode, assumed)?;
        let actual = object::check(work, Stage::Codegen, &relocatable)?.unwrap_or(assumed);

        // Device libraries of the wrong ABI would read the wrong hidden arguments, silently.
        let same_abi = device_libs::abi_version(actual) == device_libs::abi_version(assumed);
        if !same_abi && !self.source.libraries.is_empty() {
            relocatable = self.lower_for(work, bitcode, actual)?;
        }
        Ok(relocatable)
    }

    fn lower_for(&self, work: &mut Work, bitcode: &Artifact, version: u8) -> Flow<Artifact> {
        let (name, bitcode) = match self.source.libraries.is_empty() {
            true => (BITCODE, bitcode.clone()),
            false => (LINKED, self.link_libraries(work, bitcode, version)?),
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

    fn link_libraries(&self, work: &mut Work, bitcode: &Artifact, version: u8) -> Flow<Artifact> {
        let libs = work.device_libs()?;
        // llvm-link would not say which file is missing.
        let files = device_libs::choose(&self.source.libraries, &work.target, version, |name| {
            libs.file(name)
        })
        .map_err(|name| {
            let release = &work.cell.axes.device_libs;
            Halt::fail(Stage::Bitcode, format!("ROCm {release} has no device library {name}"))
        })?;
        let options = words(&format!("{BITCODE} --only-needed --internalize"));
        let mut command = command(self.llvm, Tool::LlvmLink, options)?;
        command.extend(files.iter().map(|file| text(file)).chain(["-o".into(), LINKED.into()]));
        let step = ToolStep {
            depends_on: vec![libs.identity.clone()],
            mounts: vec![libs.dir.clone()],
            ..ToolStep::new(Stage::Bitcode, &self.llvm.installed, command, LINKED)
        };
        step.reading(BITCODE, bitcode).run(work)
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
