//! How each LLVM spells a target and a code object version.
//!
//! A flag that an LLVM ignores is not an error here: the object is checked afterwards.

use rocmatrix::amdgpu::target::{TRIPLE, TargetId};

use crate::matrix::Language;

/// Target IDs and the code object version flags both arrived in this release.
const FIRST_WITH_TARGET_IDS: u32 = 12;

pub struct TargetFlags<'a> {
    pub major: u32,
    pub target: &'a TargetId,
    pub code_object_version: Option<u8>,
}

impl TargetFlags<'_> {
    /// For the clang driver, which is what users run: `-cc1` lacks flags that lld relies on.
    pub fn clang(&self, language: Language) -> Vec<String> {
        let cpu = self.clang_cpu();
        let mut flags = match language {
            Language::Hip => words(&format!("-x hip --cuda-device-only --cuda-gpu-arch={cpu}")),
            Language::OpenCl => {
                words(&format!("-x cl -cl-std=CL2.0 --target={TRIPLE} -mcpu={cpu}"))
            }
            _ => words(&format!("--target={TRIPLE} -mcpu={cpu}")),
        };
        if language != Language::Assembly {
            // We link the device libraries in a later stage, so clang must not add the machine's.
            flags.push(if self.major >= 10 { "-nogpulib" } else { "-nocudalib" }.into());
        }
        if language == Language::OpenCl && self.major < 13 {
            flags.extend(words("-Xclang -finclude-default-header"));
        }
        flags.extend(self.clang_options());
        flags
    }

    /// For a whole program, which clang compiles for the host too.
    pub fn hip_program(&self) -> Vec<String> {
        [vec![format!("--cuda-gpu-arch={}", self.clang_cpu())], self.clang_options()].concat()
    }

    fn clang_cpu(&self) -> String {
        if self.major >= FIRST_WITH_TARGET_IDS {
            self.target.without_wave_size().to_string()
        } else {
            self.target.processor.clone()
        }
    }

    /// What the name of the processor leaves unsaid.
    fn clang_options(&self) -> Vec<String> {
        let has_target_ids = self.major >= FIRST_WITH_TARGET_IDS;
        let mut flags = Vec::new();
        if !has_target_ids {
            let switch = |(name, on)| format!("-m{}{name}", if on { "" } else { "no-" });
            flags.extend(self.features().map(switch));
        }
        match self.target.wave_size {
            Some(64) => flags.push("-mwavefrontsize64".into()),
            Some(_) => flags.push("-mno-wavefrontsize64".into()),
            None => {}
        }
        match self.code_object_version {
            Some(version) if has_target_ids => {
                flags.push(format!("-mcode-object-version={version}"))
            }
            Some(2) => flags.push("-mno-code-object-v3".into()),
            _ => {}
        }
        flags
    }

    pub fn opt(&self) -> Vec<String> {
        vec![format!("-mtriple={TRIPLE}"), format!("-mcpu={}", self.target.processor)]
    }

    pub fn llc(&self) -> Vec<String> {
        let mut flags = self.opt();
        let sign = |(name, on)| format!("{}{name}", if on { '+' } else { '-' });
        let mut attributes: Vec<String> = self.features().map(sign).collect();
        attributes.extend(self.target.wave_size.map(|size| format!("+wavefrontsize{size}")));
        match self.code_object_version {
            Some(version) if self.major >= FIRST_WITH_TARGET_IDS => {
                flags.push(format!("--amdhsa-code-object-version={version}"));
            }
            Some(2) => attributes.push("-code-object-v3".into()),
            _ => {}
        }
        if !attributes.is_empty() {
            flags.push(format!("-mattr={}", attributes.join(",")));
        }
        flags
    }

    /// Makes clang write the object that llc would: it must not optimize the bitcode a second time,
    /// nor add a section of its own.
    pub fn clang_as_llc(&self) -> Vec<String> {
        let mut flags = self.clang(Language::Bitcode);
        flags.extend(words("-Xclang -disable-llvm-passes -fno-addrsig"));
        flags
    }

    /// The version that the object should come out with. Vendors' forks have other defaults.
    pub fn likely_code_object_version(&self) -> u8 {
        self.code_object_version.unwrap_or(match self.major {
            ..=12 => 3,
            13..=17 => 4,
            18..=20 => 5,
            21.. => 6,
        })
    }

    fn features(&self) -> impl Iterator<Item = (&'static str, bool)> {
        let sramecc = if self.major >= FIRST_WITH_TARGET_IDS { "sramecc" } else { "sram-ecc" };
        let features = [(sramecc, self.target.sramecc), ("xnack", self.target.xnack)];
        features.into_iter().filter_map(|(name, setting)| Some((name, setting?)))
    }
}

/// Splits a command line of our own, in which no argument holds a space.
pub fn words(text: &str) -> Vec<String> {
    text.split(' ').map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(major: u32, target: &str, version: Option<u8>) -> (String, String) {
        let flags =
            TargetFlags { major, target: &target.parse().unwrap(), code_object_version: version };
        (flags.clang(Language::Assembly)[1..].join(" "), flags.llc()[1..].join(" "))
    }

    #[test]
    fn llvm_11_has_switches_where_12_has_target_ids() {
        let (clang, llc) = flags(11, "gfx908:sramecc+:xnack-", Some(2));
        assert_eq!(clang, "-mcpu=gfx908 -msram-ecc -mno-xnack -mno-code-object-v3");
        assert_eq!(llc, "-mcpu=gfx908 -mattr=+sram-ecc,-xnack,-code-object-v3");

        let (clang, llc) = flags(12, "gfx908:sramecc+:xnack-", Some(2));
        assert_eq!(clang, "-mcpu=gfx908:sramecc+:xnack- -mcode-object-version=2");
        assert_eq!(llc, "-mcpu=gfx908 --amdhsa-code-object-version=2 -mattr=+sramecc,-xnack");
    }
}
