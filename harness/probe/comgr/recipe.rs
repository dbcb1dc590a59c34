//! Which actions, with which options, turn a source into a code object in each version of comgr.

use super::numbering::{self, Action};
use super::sys::DataKind;
use crate::amdgpu::messages::probe::{CompileRequest, Language};
use crate::amdgpu::target::{self, TRIPLE, TargetId};

/// Major and minor.
pub type Version = (usize, usize);

/// ROCm 4.1, which brought target ids and `-mcode-object-version`.
const TARGET_IDS: Version = (2, 0);
/// From here on, `AddDeviceLibraries` is told the code object version.
const ABI_LIBRARIES: Version = (2, 5);
/// By default, comgr has clang link the device libraries after optimizing. For IR input, clang then
/// never links them.
const LINK_BEFORE_OPTIMIZING: [&str; 2] = ["-Xclang", "-mno-link-builtin-bitcode-postopt"];

pub struct Recipe {
    pub isa: String,
    pub language: numbering::Language,
    /// The kind of data as which comgr gets the source file.
    pub input: DataKind,
    /// Each works on the output of the one before.
    pub steps: Vec<Step>,
    /// Whether comgr picks the libraries' ABI by a default that need not be its compiler's.
    pub guesses_abi: bool,
}

pub struct Step {
    /// The cell's stage that a refusal belongs to.
    pub stage: &'static str,
    pub action: Action,
    pub options: Vec<String>,
}

pub fn recipe(version: Version, target: &TargetId, request: &CompileRequest) -> Recipe {
    let machine = machine_flags(version, target, request.code_object_version);
    let front_end = [include_flags(request), machine.clone(), request.flags.clone()].concat();
    let back_end = [machine, back_end_flags(&request.flags)].concat();
    let step =
        |stage, action, options: &[String]| Step { stage, action, options: options.to_vec() };

    let is_ir = matches!(request.language, Language::Ir | Language::Bitcode);
    // Version 3 adds the libraries only while compiling. Version 2 can too, but not in every build:
    // conda's 6.1 then refuses an option of its own, and Debian's 5.2 leaves them out for HIP.
    let adds_libraries = request.link_device_libs && version.0 < 3;
    let compiles_with_libraries = request.link_device_libs && !adds_libraries;
    let compiles = compiles_with_libraries || !is_ir;

    let mut steps = Vec::new();
    if request.language == Language::Assembly {
        steps.push(step("compile", Action::Assemble, &front_end));
    } else {
        if request.language == Language::OpenCl {
            steps.push(step("compile", Action::AddPrecompiledHeaders, &[]));
        }
        if compiles_with_libraries {
            let mut options = Vec::new();
            if is_ir {
                options.extend(LINK_BEFORE_OPTIMIZING.map(String::from));
            }
            options.extend(front_end);
            steps.push(step("compile", Action::CompileWithDeviceLibraries, &options));
        } else if compiles {
            steps.push(step("compile", Action::Compile, &front_end));
        }
        if adds_libraries {
            let options = library_options(version, target, request.code_object_version);
            steps.push(step("bitcode", Action::AddDeviceLibraries, &options));
            steps.push(step("bitcode", Action::LinkBitcode, &[]));
        }
        steps.push(step("codegen", Action::Codegen, &back_end));
    }
    steps.push(step("link", Action::LinkExecutable, &[]));

    let language = match request.language {
        Language::Hip => numbering::Language::Hip,
        _ if is_ir && compiles => numbering::Language::LlvmIr,
        _ => numbering::Language::OpenCl2,
    };
    let input = if compiles { DataKind::Source } else { DataKind::Bitcode };
    let guesses_abi =
        adds_libraries && version >= ABI_LIBRARIES && request.code_object_version.is_none();
    Recipe { isa: isa_name(version, target), language, input, steps, guesses_abi }
}

fn isa_name(version: Version, target: &TargetId) -> String {
    if version >= TARGET_IDS {
        return format!("{TRIPLE}--{}", target.without_wave_size());
    }
    let feature = |setting, name| if setting == Some(true) { name } else { "" };
    let xnack = feature(target.xnack, "+xnack");
    let sramecc = feature(target.sramecc, "+sram-ecc");
    format!("{TRIPLE}--{}{xnack}{sramecc}", target.processor)
}

fn machine_flags(version: Version, target: &TargetId, code_object: Option<u8>) -> Vec<String> {
    let code_object = code_object.map(|number| match number {
        2 if version < TARGET_IDS => "-mno-code-object-v3".into(),
        3 if version < TARGET_IDS => "-mcode-object-v3".into(),
        _ => format!("-mcode-object-version={number}"),
    });
    let wave64 = (target.wave_size == Some(64)).then(|| "-mwavefrontsize64".into());
    code_object.into_iter().chain(wave64).collect()
}

/// comgr compiles a copy of the source elsewhere, so the source's own folder must be named too.
fn include_flags(request: &CompileRequest) -> Vec<String> {
    let beside_source = request.source.parent().filter(|dir| !dir.as_os_str().is_empty());
    let dirs = request.includes.iter().map(|dir| dir.as_path());
    let dirs = [beside_source.unwrap_or(".".as_ref())].into_iter().chain(dirs);
    dirs.map(|dir| format!("-I{}", dir.display())).collect()
}

/// The flags that apply to code generation. Any other would cause a warning there, which is an
/// error under `-Werror`.
fn back_end_flags(flags: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut follows_mllvm = false;
    for flag in flags {
        if follows_mllvm || ["-O", "-m", "-g"].iter().any(|prefix| flag.starts_with(prefix)) {
            kept.push(flag.clone());
        }
        follows_mllvm = flag == "-mllvm";
    }
    kept
}

fn library_options(version: Version, target: &TargetId, code_object: Option<u8>) -> Vec<String> {
    let mut options = Vec::new();
    if let Some(number @ 4..) = code_object
        && version >= ABI_LIBRARIES
    {
        options.push(format!("code_object_v{number}"));
    }
    let before_wave32 = target::version(&target.processor).is_some_and(|(major, ..)| major < 10);
    // The first releases refuse the option, and knew no other wave size.
    if target.wave_size == Some(64) || (before_wave32 && version >= TARGET_IDS) {
        options.push("wavefrontsize64".into());
    }
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recipe_for(version: Version, language: Language) -> Recipe {
        let request = CompileRequest {
            comgr: "libamd_comgr.so".into(),
            source: "kernels/k".into(),
            language,
            includes: Vec::new(),
            flags: ["-O2", "-DN=1", "-mllvm", "-amdgpu-x"].map(String::from).into(),
            target: "gfx906:sramecc+:xnack-".into(),
            code_object_version: Some(2),
            link_device_libs: true,
            output: "k.hsaco".into(),
        };
        recipe(version, &request.target.parse().unwrap(), &request)
    }

    /// The numbers are those of each version's `amd_comgr.h`.
    #[test]
    fn each_version_gets_actions_that_it_has() {
        for (version, language, language_number, actions) in [
            ((1, 1), Language::OpenCl, 2, &[0x1, 0x2, 0x3, 0x4, 0x6, 0x9][..]),
            ((2, 8), Language::Hip, 4, &[0x2, 0x3, 0x4, 0x6, 0x9]),
            ((2, 8), Language::Bitcode, 2, &[0x3, 0x4, 0x6, 0x9]),
            ((3, 0), Language::Hip, 3, &[0xc, 0x4, 0x7]),
            ((3, 0), Language::Ir, 4, &[0xc, 0x4, 0x7]),
            ((3, 0), Language::Assembly, 2, &[0x8, 0x7]),
        ] {
            let recipe = recipe_for(version, language);
            let numbers = recipe.steps.iter().map(|step| step.action.number(version.0).unwrap());
            assert_eq!(numbers.collect::<Vec<_>>(), actions, "{version:?} {language:?}");
            assert_eq!(recipe.language.number(version.0), language_number);
        }
    }

    #[test]
    fn version_3_is_told_to_link_the_libraries_into_ir() {
        let is_told = |language| {
            let compile = &recipe_for((3, 0), language).steps[0];
            compile.options.iter().any(|option| option == "-mno-link-builtin-bitcode-postopt")
        };
        assert!(is_told(Language::Ir) && is_told(Language::Bitcode) && !is_told(Language::Hip));
    }

    #[test]
    fn version_1_has_its_own_spellings() {
        for (version, isa, flag) in [
            ((1, 9), "amdgcn-amd-amdhsa--gfx906+sram-ecc", "-mno-code-object-v3"),
            ((2, 0), "amdgcn-amd-amdhsa--gfx906:sramecc+:xnack-", "-mcode-object-version=2"),
        ] {
            let recipe = recipe_for(version, Language::OpenCl);
            let codegen = recipe.steps.iter().find(|step| step.action == Action::Codegen).unwrap();
            assert_eq!(recipe.isa, isa);
            assert_eq!(codegen.options, [flag, "-O2", "-mllvm", "-amdgpu-x"]);
        }
    }
}
