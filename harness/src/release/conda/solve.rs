//! Choosing the packages for a part of a release, from the channel's index.

use std::path::Path;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use rattler_conda_types::{MatchSpec, Matches, ParseStrictness, RepoDataRecord, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::VirtualPackages;

use super::channel::{self, Channel};
use super::lock::{Pin, Pins, Request};
use crate::axis::version;
use crate::release::once::TriedOnce;
use crate::release::part::Part;

pub struct Solver {
    channel: Channel,
    gateway: Gateway,
    /// Whether the channel answers, so that a dead one is waited for once.
    reachable: TriedOnce<(), ()>,
}

impl Solver {
    pub fn new(channel: &Channel, index_dir: &Path) -> Self {
        let gateway =
            Gateway::builder().with_client(channel.client.clone()).with_cache_dir(index_dir);
        Self { channel: channel.clone(), gateway: gateway.finish(), reachable: TriedOnce::new() }
    }

    /// Keeps to `preferred` where it can, so that the parts of a release match and share packages.
    pub fn solve(&self, request: &Request, preferred: &Pins) -> Result<Pins> {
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
            None => bail!("{} has no {request}{}", self.channel.name(), self.offer(request)?),
        }
    }

    /// The versions that the channel does have.
    fn offer(&self, request: &Request) -> Result<String> {
        let first = alternatives(request).into_iter().flatten().next().unwrap_or_default();
        let name = first.split(' ').next().unwrap_or_default();
        let records = self.query(&[spec(name)?], false)?;
        let versions = records.iter().map(|record| record.package_record.version.to_string());
        let versions = versions.sorted_by(|a, b| version::compare(a, b)).dedup().join(", ");
        Ok(if versions.is_empty() { versions } else { format!("; its {name} comes in {versions}") })
    }

    fn query(&self, specs: &[MatchSpec], with_dependencies: bool) -> Result<Vec<RepoDataRecord>> {
        let subdirs = [Subdir::Linux64, Subdir::NoArch];
        let found = channel::block_on(channel::with_retries(|| async {
            let query = self.gateway.query([self.channel.inner.clone()], subdirs, specs.to_vec());
            Ok(query.recursive(with_dependencies).execute().await?.repodata)
        }));
        let found =
            found.with_context(|| format!("cannot read the index of {}", self.channel.name()))?;
        Ok(found.iter().flat_map(|records| records.iter()).cloned().collect())
    }
}

/// Lists of packages that would provide the part, best first.
pub fn alternatives(request: &Request) -> Vec<Vec<String>> {
    let major = request.version.major();
    let exact = |name: &str| format!("{name} {}.*", request.version);
    // The runtime's packages before 6.3 use libnuma without declaring it.
    let with_runtime = |main: &[&str]| {
        let own = main.iter().chain(&["rocr-runtime"]).map(|name| exact(name)).collect_vec();
        vec![[own.as_slice(), &["libnuma".into()]].concat(), own]
    };
    // Plain `clang` brings gcc and a sysroot with it. lld and clang lag behind in patch releases.
    let compilers = [format!("clang-{major}"), format!("clang {major}.*")];
    let linkers = [Some(format!("lld {major}.*")), None];
    let llvm = |main: &[&str]| {
        let choices = linkers.iter().cartesian_product(&compilers);
        let list = |(linker, compiler): (&Option<String>, &String)| {
            main.iter()
                .map(|name| exact(name))
                .chain([compiler.clone()])
                .chain(linker.clone())
                .collect()
        };
        choices.map(list).collect()
    };
    match request.part {
        Part::Runtime => with_runtime(&[]),
        Part::Hip => with_runtime(&["hip-runtime-amd"]),
        Part::Comgr => with_runtime(&["rocm-comgr"]),
        Part::DeviceLibs => {
            [vec![vec![exact("rocm-device-libs")]], with_runtime(&["rocm-comgr"])].concat()
        }
        Part::Llvm | Part::Lld => llvm(&["llvm-tools"]),
        Part::LlvmDev => llvm(&["llvmdev", "llvm-tools"]),
    }
}

fn choose(
    request: &Request,
    records: &[RepoDataRecord],
    specs: &[MatchSpec],
    preferred: &Pins,
) -> Result<Pins> {
    let is_preferred =
        |record: &&RepoDataRecord| pin(record).is_ok_and(|pin| preferred.contains(&pin));
    let preferred = records.iter().filter(is_preferred);
    let preferred = preferred.unique_by(|record| &record.package_record.name).collect_vec();
    let same_patch_release = preferred.iter().filter_map(|record| {
        let (name, version) =
            (record.package_record.name.as_normalized(), &record.package_record.version);
        request.is_for(&version.to_string()).then(|| spec(&format!("{name} =={version}")))
    });
    // Not this machine's own, so that the pins hold for every runner and image.
    let machine = || VirtualPackages::baseline_for_platform(Subdir::Linux64);
    let solve = |constraints| {
        resolvo::Solver.solve(SolverTask {
            specs: specs.to_vec(),
            constraints,
            virtual_packages: machine().into_generic_virtual_packages().collect(),
            locked_packages: preferred.clone(),
            ..SolverTask::from_iter([records])
        })
    };
    let solution = solve(same_patch_release.try_collect()?).or_else(|_| solve(Vec::new()))?;
    solution.records.iter().map(pin).collect()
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
