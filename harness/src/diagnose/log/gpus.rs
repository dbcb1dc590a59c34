//! Telling from a log which GPUs the machine has, and on which of them the failure was.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::target::TargetId;

use super::targets::TARGET_PATTERN;
use super::{Log, regex};
use crate::diagnose::products;

/// No machine has more, and a log may repeat its list of devices without end.
const MAX_LINES_WITH_PRODUCTS: usize = 200;

// These four are for text without spaces.

/// How llama.cpp lists a device.
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(r"(?ix) device ([0-9]+) : [^,:]{{0,80}} , ({TARGET_PATTERN})"))
});
static CURRENT_DEVICE: LazyLock<Regex> = LazyLock::new(|| regex("currentdevice:([0-9]+)"));
/// How rocminfo, PyTorch, ComfyUI, Ollama and HIP name a device.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r#"(?ix) (?: name | amdarch | gpu_type | compute ) [:=] ['"]? ({TARGET_PATTERN})
        | ({TARGET_PATTERN}) - \[ (?: not )? found \]"#
    ))
});
/// How the libraries and HIP name the device for which they have no code.
static REFUSED: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"(?ix) (?: forGPUarch: | AMDGPUversion: | GPUarchsof\['
            | (?: isnotsupported | norocblassupport ) .{{0,200}}? (?: gpu_type | target ) =
            | rocblaslterror: .{{0,300}}? TensileLibrary_lazy_
            | (?: forISA: | MissingCOfortheseISAs .{{0,100}}? ) amdgcn-amd-amdhsa--
            | codeobjectsfoundfor: | applicationwithoption--offload-arch=
        ) ({TARGET_PATTERN})
        | ({TARGET_PATTERN}) - \[notfound\]"
    ))
});

static DEVICE_NUMBER: LazyLock<Regex> = LazyLock::new(|| regex("Device ([0-9]+):"));
/// Most integrated GPUs have no name of their own.
static NAMELESS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"Device [0-9]+: AMD Radeon ?(?:\(TM\) )?Graphics, compute"));

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LoggedGpu {
    /// Its number for HIP, where the log gives one.
    pub number: Option<u32>,
    /// `None` for an integrated GPU that the log calls only "Radeon Graphics".
    pub target: Option<TargetId>,
}

impl LoggedGpu {
    pub fn is_integrated(&self) -> bool {
        self.target.as_ref().is_none_or(|target| {
            Processor::named(&target.processor).is_some_and(Processor::is_integrated)
        })
    }
}

#[derive(Default)]
pub struct LoggedGpus {
    /// The GPUs as the runtime sees them, which an override changes.
    pub by_target: Vec<LoggedGpu>,
    /// The GPUs that the log calls by the name of their product.
    pub by_product: Vec<LoggedGpu>,
    /// The GPU that a message blames. Of several, it is one that is not integrated.
    pub at_fault: Option<LoggedGpu>,
}

impl LoggedGpus {
    pub fn of(log: &Log) -> Self {
        let text = log.without_spaces();
        let unnumbered = |pattern: &Regex| {
            let names = pattern.captures_iter(text).map(|found| found.extract::<1>().1[0]);
            let targets = names.unique().flat_map(str::parse::<TargetId>);
            let chips = targets.filter(|target| !target.is_generic());
            chips.map(|target| LoggedGpu { number: None, target: Some(target) }).collect_vec()
        };
        let numbered = NUMBERED.captures_iter(text).map(|found| LoggedGpu {
            number: found[1].parse().ok(),
            target: found[2].parse().ok(),
        });
        let refused = unnumbered(&REFUSED);
        let by_target =
            numbered.chain(unnumbered(&NAMED)).chain(refused.clone()).unique().collect();
        let mut gpus = Self { by_target, by_product: products_in(log), at_fault: None };

        let current = CURRENT_DEVICE.captures(text).and_then(|found| found[1].parse().ok());
        let current = gpus.all().find(|gpu| current.is_some() && gpu.number == current).cloned();
        gpus.at_fault = refused.into_iter().min_by_key(LoggedGpu::is_integrated).or(current);
        gpus
    }

    /// One GPU may be here several times.
    pub fn all(&self) -> impl Iterator<Item = &LoggedGpu> {
        self.by_target.iter().chain(&self.by_product)
    }

    /// Whether the machine has GPUs of different chips.
    pub fn are_mixed(&self) -> bool {
        let gpus = if self.by_target.is_empty() { &self.by_product } else { &self.by_target };
        !gpus.iter().map(|gpu| gpu.target.as_ref().map(|target| &target.processor)).all_equal()
    }

    /// The GPU of the failure. `guess` is what the words around the log's targets suggest.
    pub fn failing_target(&self, guess: Option<TargetId>) -> Option<TargetId> {
        let only = |gpus: &[LoggedGpu]| gpus.first().filter(|_| !self.are_mixed()).cloned();
        let Some(gpu) = self.at_fault.clone().or_else(|| only(&self.by_target)) else {
            return guess.or_else(|| only(&self.by_product)?.target);
        };
        // The guess may have the features, which most messages leave out.
        let target = gpu.target?;
        Some(guess.filter(|guess| guess.processor == target.processor).unwrap_or(target))
    }
}

fn products_in(log: &Log) -> Vec<LoggedGpu> {
    let lines =
        log.text().lines().filter(|line| line.contains("Radeon") || line.contains("Instinct"));
    let gpus = lines.unique().take(MAX_LINES_WITH_PRODUCTS).filter_map(|line| {
        let target = products::chip_named_in(line).map(TargetId::new);
        let number = DEVICE_NUMBER.captures(line).and_then(|found| found[1].parse().ok());
        (target.is_some() || NAMELESS.is_match(line)).then_some(LoggedGpu { number, target })
    });
    gpus.unique().collect()
}
