//! Choosing the packages for a part of a release, from the channel's index.

use std::path::Path;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use rattler_conda_types::{
    GenericVirtualPackage, MatchSpec, Matches, ParseStrictness, RepoDataRecord, Subdir,
};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo};

use super::channel::Channel;
use super::pins::{Pin, PinRequest, Pins};
use crate::axis::version;
use crate::release::http;
use crate::release::part::Part;
use crate::util::memo::ResultMemo;

pub struct Solver {
    channel: Channel,
    gateway: Gateway,
    /// Whether the channel answers. If it does not, only the first request waits for it.
    reachable: ResultMemo<(), ()>,
}

impl Solver {
    pub fn new(channel: &Channel, index_dir: &Path) -> Self {
        let gateway =
            Gateway::builder().with_client(channel.client.clone()).with_cache_dir(index_dir);
        Self { channel: channel.clone(), gateway: gateway.finish(), reachable: ResultMemo::new() }
    }

    /// Keeps to `preferred` where it can, so that the parts of a release match and share packages.
    pub fn solve(&self, request: &PinRequest, preferred: &Pins) -> Result<Pins> {
        let mut conflict = None;
        for names in alternatives(request) {
            let specs: Vec<_> = names.iter().map(|name| spec(name)).try_collect()?;
            self.reachable.get((), || self.query(&specs, false).map(drop))?;
            let offered = self.query(&specs, false)?;
            let is_offered = |spec: &MatchSpec| offered.iter().any(|record| spec.matches(record));
            if specs.iter().all(is_offered) {
                match choose(request, &self.query(&specs, true)?, &specs, preferred) {
                    Ok(pins) => return Ok(pins),
                    Err(error) => conflict = conflict.or(Some(error)),
                }
            }
        }
        match conflict {
            Some(error) => {
                Err(error.context(format!("the packages of {request} do not fit together")))
            }
            None if request.part == Part::Bundler => {
                bail!("{} has no {request}; {}", self.channel.name(), request.part.advice())
            }
            None => bail!(
                "{} has no {request}{}",
                self.channel.name(),
                self.describe_versions(request)?
            ),
        }
    }

    /// The end of an error message, which lists the versions that the channel does have.
    fn describe_versions(&self, request: &PinRequest) -> Result<String> {
        let first = alternatives(request).into_iter().flatten().next().unwrap_or_default();
        let name = first.split(' ').next().unwrap_or_default();
        let records = self.query(&[spec(name)?], false)?;
        let versions = records.iter().map(|record| record.package_record.version.to_string());
        let versions = versions.sorted_by(|a, b| version::compare(a, b)).dedup().join(", ");
        Ok(if versions.is_empty() { versions } else { format!("; its {name} comes in {versions}") })
    }

    fn query(&self, specs: &[MatchSpec], with_dependencies: bool) -> Result<Vec<RepoDataRecord>> {
        let subdirs = [Subdir::Linux64, Subdir::NoArch];
        let found = http::block_on(http::with_retries(|| async {
            let query = self.gateway.query([self.channel.inner.clone()], subdirs, specs.to_vec());
            Ok(query.recursive(with_dependencies).execute().await?.repodata)
        }));
        let found =
            found.with_context(|| format!("cannot read the index of {}", self.channel.name()))?;
        Ok(found.iter().flat_map(|records| records.iter()).cloned().collect())
    }
}

/// Lists of packages that would provide the part, best first.
pub fn alternatives(request: &PinRequest) -> Vec<Vec<String>> {
    let major = request.version.major();
    let exact = |name: &str| format!("{name} {}.*", request.version);
    // The runtime's packages before 6.3 use libnuma without declaring it.
    let with_runtime = |main: &[&str]| {
        let packages = main.iter().chain(&["rocr-runtime"]).map(|name| exact(name)).collect_vec();
        let mut with_libnuma = packages.clone();
        with_libnuma.push("libnuma".into());
        vec![with_libnuma, packages]
    };
    // The package `clang` brings gcc and a sysroot with it, so `clang-N` is preferred. Only the
    // major is asked of lld and clang, because their patch releases lag behind.
    let compilers = [format!("clang-{major}"), format!("clang {major}.*")];
    let linkers = [Some(format!("lld {major}.*")), None];
    let llvm = |main: &[&str]| {
        let mut lists = Vec::new();
        for (linker, compiler) in linkers.iter().cartesian_product(&compilers) {
            let mut packages = main.iter().map(|name| exact(name)).collect_vec();
            packages.push(compiler.clone());
            packages.extend(linker.clone());
            lists.push(packages);
        }
        lists
    };
    match request.part {
        Part::Runtime => with_runtime(&[]),
        Part::Hip => with_runtime(&["hip-runtime-amd"]),
        Part::Utilities => {
            let choices: [&[&str]; 4] =
                [&["hip-runtime-amd", "rocminfo"], &["hip-runtime-amd"], &["rocminfo"], &[]];
            choices.into_iter().flat_map(with_runtime).collect()
        }
        Part::Comgr => with_runtime(&["rocm-comgr"]),
        Part::DeviceLibs => {
            [vec![vec![exact("rocm-device-libs")]], with_runtime(&["rocm-comgr"])].concat()
        }
        Part::Llvm | Part::Lld => llvm(&["llvm-tools"]),
        // The package needs some libclang, and any but its own would bring another LLVM with it.
        Part::Bundler => {
            let all =
                ["clang-tools", "llvm-tools", "libclang13"].map(|it| format!("{it} {major}.*"));
            vec![all.to_vec(), all[..2].to_vec()]
        }
        Part::LlvmDev => llvm(&["llvmdev", "llvm-tools"]),
    }
}

fn choose(
    request: &PinRequest,
    records: &[RepoDataRecord],
    specs: &[MatchSpec],
    preferred: &Pins,
) -> Result<Pins> {
    let is_preferred =
        |record: &&RepoDataRecord| pin(record).is_ok_and(|pin| preferred.contains(&pin));
    let preferred = records.iter().filter(is_preferred);
    let preferred = preferred.unique_by(|record| &record.package_record.name).collect_vec();
    let same_patch_release = preferred.iter().filter_map(|record| {
        let name = record.package_record.name.as_normalized();
        let version = &record.package_record.version;
        request.is_for(&version.to_string()).then(|| spec(&format!("{name} =={version}")))
    });
    let machine = baseline_machine()?;
    let solve = |constraints| {
        resolvo::Solver.solve(SolverTask {
            specs: specs.to_vec(),
            constraints,
            virtual_packages: machine.clone(),
            locked_packages: preferred.clone(),
            ..SolverTask::from_iter([records])
        })
    };
    let solution = solve(same_patch_release.try_collect()?).or_else(|_| solve(Vec::new()))?;
    solution.records.iter().map(pin).collect()
}

/// Solving for an old machine, and not for this one, makes the pins hold on every runner.
fn baseline_machine() -> Result<Vec<GenericVirtualPackage>> {
    let packages = [
        ("__unix", "0", "0"),
        ("__linux", "4.18", "0"),
        ("__glibc", "2.28", "0"),
        ("__archspec", "1", "x86_64"),
    ];
    let package = |(name, version, build): (&str, &str, &str)| {
        let (name, version) = (name.parse()?, version.parse()?);
        Ok(GenericVirtualPackage { name, version, build_string: build.parse()? })
    };
    packages.into_iter().map(package).collect()
}

fn spec(text: &str) -> Result<MatchSpec> {
    Ok(MatchSpec::from_str(text, ParseStrictness::Lenient)?)
}

fn pin(record: &RepoDataRecord) -> Result<Pin> {
    let package = &record.package_record;
    let file = format!("{}/{}", package.subdir, record.identifier);
    let sha256 = package.sha256.with_context(|| format!("the channel has no sha256 for {file}"))?;
    let pin = Pin { file, sha256: hex::encode(sha256), size: package.size.unwrap_or_default() };
    pin.identify()?;
    Ok(pin)
}
