//! Whether the libraries have code for one GPU, and what would help if not. Nothing here does I/O.

use itertools::Itertools;
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::target::TargetId;

use super::library::{Code, Library};
use crate::axis::version;
use crate::diagnose::gfx_override::GfxOverride;
use crate::diagnose::{first_rocm_to_load, products};
use crate::results::audit::{Coverage, GpuCoverage};

/// The first ROCm whose runtime takes generic targets, and whose HIP compiles SPIR-V.
const FIRST_ROCM_FOR_PORTABLE_CODE: &str = "6.4";
/// It was sold both with SRAM ECC and without. The other chips that have it keep it on.
const SOLD_WITHOUT_ECC: &str = "gfx906";

pub fn of(gpu: &TargetId, libraries: &[Library]) -> GpuCoverage {
    let variants = variants(gpu);
    let lacking = lacking(&variants, libraries);
    let code = variants.iter().cartesian_product(libraries);
    let code = code.flat_map(|(gpu, library)| library.code_for(gpu)).collect_vec();
    let status = match (code.is_empty(), lacking.is_empty()) {
        (true, _) => Coverage::Missing,
        (false, true) => Coverage::Covered,
        (false, false) => Coverage::Partly,
    };
    let best_override = best_override(gpu, &lacking, libraries);
    let mut remarks = Vec::from_iter(portable_code(&code));
    if status != Coverage::Covered {
        remarks.extend(helpful_setting(gpu, libraries));
    }
    if let Some((_, rest)) = best_override.as_ref().filter(|(_, rest)| !rest.is_empty()) {
        let names = rest.iter().map(|&library| &libraries[library].name).join(", ");
        remarks.push(format!("even the override leaves it without {names}"));
    }
    let first_rocm = Processor::named(&gpu.processor).and_then(|chip| chip.first_rocm);
    let oldest_rocm = first_rocm.zip(oldest_rocm_for(code.into_iter()));
    GpuCoverage {
        gpu: gpu.to_string(),
        product: products::of_chip(&gpu.processor).first().map(|&name| name.into()),
        status,
        r#override: best_override.map(|(value, _)| value.to_string()),
        lacking: lacking.iter().map(|&it| describe_lack(&libraries[it], &variants[0])).collect(),
        oldest_rocm: oldest_rocm.and_then(|(chip, code)| newest([chip.to_owned(), code])),
        remarks,
    }
}

/// The first ROCm whose loader takes all of this code.
pub fn oldest_rocm_for<'a>(code: impl Iterator<Item = &'a Code>) -> Option<String> {
    newest(code.unique_by(|code| (code.version, is_portable(code))).filter_map(|code| {
        if is_portable(code) {
            return Some(FIRST_ROCM_FOR_PORTABLE_CODE.into());
        }
        first_rocm_to_load(code.version?)
    }))
}

fn newest(releases: impl IntoIterator<Item = String>) -> Option<String> {
    releases.into_iter().max_by(|a, b| version::compare(a, b))
}

fn is_portable(code: &Code) -> bool {
    code.target.as_ref().is_none_or(TargetId::is_generic)
}

/// The GPU with the settings that it usually has, where the user has left those open.
fn variants(gpu: &TargetId) -> Vec<TargetId> {
    let with_ecc = |sramecc| TargetId {
        xnack: gpu.xnack.or(Some(false)),
        sramecc: gpu.sramecc.or(Some(sramecc)),
        ..gpu.clone()
    };
    match Processor::named(&gpu.processor) {
        Some(chip) if chip.name == SOLD_WITHOUT_ECC => vec![with_ecc(true), with_ecc(false)],
        chip => vec![with_ecc(chip.is_some_and(|chip| chip.has_sramecc))],
    }
}

/// The positions of the libraries that do not cover every one of these.
fn lacking(variants: &[TargetId], libraries: &[Library]) -> Vec<usize> {
    libraries.iter().positions(|library| !variants.iter().all(|gpu| library.covers(gpu))).collect()
}

/// A value helps if it loses no library, and gains one. It comes with the libraries that still lack.
fn best_override(
    gpu: &TargetId,
    lacking_now: &[usize],
    libraries: &[Library],
) -> Option<(GfxOverride, Vec<usize>)> {
    let values = GfxOverride::safe_for(&gpu.processor).into_iter().map(|value| {
        let seen = variants(gpu).iter().map(|gpu| value.applied_to(gpu)).collect_vec();
        (value, lacking(&seen, libraries))
    });
    let helps = |rest: &[usize]| {
        rest.len() < lacking_now.len()
            && rest.iter().all(|it| lacking_now.binary_search(it).is_ok())
    };
    values.filter(|(_, rest)| helps(rest)).min_by_key(|(_, rest)| rest.len())
}

fn helpful_setting(gpu: &TargetId, libraries: &[Library]) -> Option<String> {
    let chip = Processor::named(&gpu.processor)?;
    let xnack = |on| (chip.has_xnack, TargetId { xnack: Some(on), ..gpu.clone() });
    let sramecc = |on| (chip.has_sramecc, TargetId { sramecc: Some(on), ..gpu.clone() });
    let settings = [
        (xnack(false), "xnack off, as with HSA_XNACK=0"),
        (xnack(true), "xnack on, as with HSA_XNACK=1"),
        (sramecc(false), "sramecc off"),
        (sramecc(true), "sramecc on"),
    ];
    let (_, setting) = settings.into_iter().find(|((is_possible, gpu), _)| {
        *is_possible && !libraries.is_empty() && lacking(&variants(gpu), libraries).is_empty()
    })?;
    Some(format!("covered only with {setting}"))
}

fn portable_code(code: &[&Code]) -> Option<String> {
    let kinds = code.iter().filter(|code| is_portable(code));
    let mut kinds = kinds.map(|code| code.target.as_ref().map_or("SPIR-V", |it| &it.processor));
    kinds.next().map(|kind| format!("through {kind}"))
}

fn describe_lack(library: &Library, gpu: &TargetId) -> String {
    let Library { name, bundles, objects, uses_kpack, .. } = library;
    match library.bundles_that_lack(gpu) {
        _ if *uses_kpack && *objects == 0 => format!("{name} (no kpack file was given for it)"),
        count if count > 0 && count < bundles.len() => {
            format!("{name} ({count} of its {} bundles)", bundles.len())
        }
        _ => name.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each library is its bundles between slashes, and each bundle is its targets.
    fn audit(gpu: &str, libraries: &[&str]) -> GpuCoverage {
        let code = |target: &str| Code { target: target.parse().ok(), version: Some(5) };
        let libraries = libraries.iter().enumerate().map(|(number, bundles)| Library {
            name: format!("lib{number}"),
            bundles: bundles.split('/').map(|it| it.split(' ').map(code).collect()).collect(),
            ..Library::default()
        });
        of(&gpu.parse().unwrap(), &libraries.collect_vec())
    }

    #[test]
    fn a_gpu_is_covered_only_if_every_bundle_has_code_for_it() {
        for (gpu, libraries, expected) in [
            ("gfx90a", &["gfx90a gfx1100"][..], "covered"),
            ("gfx90a", &[], "missing"),
            ("gfx1030", &["gfx90a gfx1100"], "missing lib0"),
            ("gfx1102", &["gfx90a gfx1100"], "missing lib0 11.0.0"),
            ("gfx1100", &["gfx1100", "gfx90a"], "partly lib1"),
            ("gfx1100", &["gfx1100/gfx90a/gfx1100"], "partly lib0 (1 of its 3 bundles)"),
            ("gfx1031", &["gfx1030 gfx1031", "gfx1030"], "partly lib1 10.3.0"),
            ("gfx1031", &["gfx1031", "gfx1030"], "partly lib1"),
            ("gfx1151", &["gfx11-generic"], "covered through gfx11-generic"),
            ("gfx1201", &["gfx90a amdgcnspirv"], "covered through SPIR-V"),
            ("gfx90a", &["gfx90a:xnack-:sramecc+"], "covered"),
            ("gfx90a:xnack+", &["gfx90a:xnack+"], "covered"),
            (
                "gfx90a",
                &["gfx90a:xnack+"],
                "missing lib0 covered only with xnack on, as with HSA_XNACK=1",
            ),
            ("gfx90a", &["gfx90a:sramecc-"], "missing lib0 covered only with sramecc off"),
            ("gfx906", &["gfx906:sramecc+"], "partly lib0 covered only with sramecc on"),
            ("gfx906:sramecc+", &["gfx906:sramecc+"], "covered"),
            (
                "gfx1031",
                &["gfx1030", "gfx90a"],
                "missing lib0 lib1 10.3.0 even the override leaves it without lib1",
            ),
        ] {
            let GpuCoverage { status, lacking, r#override, remarks, .. } = audit(gpu, libraries);
            let words = [status.to_string()].into_iter().chain(lacking).chain(r#override);
            assert_eq!(words.chain(remarks).join(" "), expected, "{gpu} {libraries:?}");
        }
    }

    #[test]
    fn the_oldest_rocm_knows_both_the_chip_and_the_code() {
        let oldest = |gpu, targets| audit(gpu, &[targets]).oldest_rocm;
        assert_eq!(oldest("gfx900", "gfx900").unwrap(), "5.2");
        assert_eq!(oldest("gfx1201", "gfx1201").unwrap(), "6.2");
        assert_eq!(oldest("gfx1100", "gfx11-generic").unwrap(), "6.4");
        assert_eq!(oldest("gfx1100", "gfx900"), None);
    }
}
