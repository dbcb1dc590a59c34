//! Which of a release's device libraries a kernel is linked with, and in what order.

use std::path::PathBuf;

use itertools::Itertools;
use rocmatrix::amdgpu::target::{self, TargetId};

/// llvm-link takes from each library only what is needed by then, so callers come before callees.
/// The two languages' libraries call the other two.
const LIBRARIES: [&str; 4] = ["opencl", "hip", "ocml", "ockl"];

/// The settings for precise arithmetic. Newer releases have dropped some of these libraries.
const PRECISE_MATH: [&str; 4] = [
    "oclc_daz_opt_off",
    "oclc_finite_only_off",
    "oclc_unsafe_math_off",
    "oclc_correctly_rounded_sqrt_on",
];

/// The files to link, or the name of a library that is needed and absent.
///
/// A control library (`oclc_*`) that the kernel names replaces our choice for that setting.
pub fn choose(
    named: &[String],
    target: &TargetId,
    code_object_version: u8,
    find: impl Fn(&str) -> Option<PathBuf>,
) -> Result<Vec<PathBuf>, String> {
    let mut needed = named.iter().map(String::as_str).collect_vec();
    let (language_libraries, base_libraries) = LIBRARIES.split_at(2);
    if needed.iter().any(|name| language_libraries.contains(name)) {
        needed.extend(base_libraries);
    }
    let isa = format!("oclc_isa_version_{}", target.processor.trim_start_matches("gfx"));
    let is_our_choice =
        |control: &&str| !named.iter().any(|name| setting(name) == setting(control));
    if is_our_choice(&isa.as_str()) {
        needed.push(&isa);
    }
    needed.sort_by_key(|name| {
        (name.starts_with("oclc_"), LIBRARIES.iter().position(|known| known == name))
    });
    let find_needed = |name: &str| find(name).or_else(|| find(&name.replace('-', "_")));
    let mut files: Vec<_> =
        needed.into_iter().unique().map(|name| find_needed(name).ok_or(name)).try_collect()?;

    // If one of these is absent and is needed, lld will name the symbol.
    let wave64 = format!("oclc_wavefrontsize64_{}", if is_wave64(target) { "on" } else { "off" });
    let abi = format!("oclc_abi_version_{}00", abi_version(code_object_version));
    let optional = PRECISE_MATH.into_iter().chain([wave64.as_str(), abi.as_str()]);
    files.extend(optional.filter(is_our_choice).filter_map(find));
    Ok(files)
}

/// Versions 2 to 4 have the same hidden arguments.
pub fn abi_version(code_object_version: u8) -> u8 {
    code_object_version.max(4)
}

/// `oclc_daz_opt_on` and `oclc_daz_opt_off` are the same setting.
fn setting(library: &str) -> &str {
    library.rsplit_once('_').map_or(library, |(setting, _value)| setting)
}

fn is_wave64(target: &TargetId) -> bool {
    let before_gfx10 = || target::version(&target.processor).is_some_and(|(major, ..)| major < 10);
    target.wave_size.map_or_else(before_gfx10, |size| size == 64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(named: &[&str], target: &str, absent: &str) -> Result<String, String> {
        let named = named.iter().map(|name| name.to_string()).collect_vec();
        let find =
            |name: &str| (name != absent && !PRECISE_MATH.contains(&name)).then(|| name.into());
        let files = choose(&named, &target.parse().unwrap(), 5, find)?;
        Ok(files.iter().map(|file| file.display()).join(" "))
    }

    #[test]
    fn callers_come_before_callees_and_controls_come_last() {
        assert_eq!(
            chosen(&["ockl", "opencl"], "gfx1030", "").unwrap(),
            "opencl ocml ockl oclc_isa_version_1030 oclc_wavefrontsize64_off oclc_abi_version_500"
        );
    }

    #[test]
    fn a_named_control_replaces_ours() {
        assert_eq!(
            chosen(&["oclc_abi_version_400", "ockl"], "gfx1030:wave64", "").unwrap(),
            "ockl oclc_abi_version_400 oclc_isa_version_1030 oclc_wavefrontsize64_on"
        );
    }

    #[test]
    fn a_release_that_lacks_the_target_is_named() {
        let absent = "oclc_isa_version_90a";
        assert_eq!(chosen(&["ocml"], "gfx90a", absent), Err(absent.to_owned()));
    }
}
