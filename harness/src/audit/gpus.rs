//! The GPUs that an audit is for.

use anyhow::Result;
use itertools::Itertools;
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::target::{self, TargetId};

use crate::diagnose::products;
use crate::util::exit::bad_input;
use crate::util::suggest;

/// Each name is that of a chip, a generic target or a product, or is `native`.
pub fn named_gpus(names: &[String], native: impl Fn() -> Vec<String>) -> Result<Vec<TargetId>> {
    let mut gpus = Vec::new();
    for name in names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()) {
        if name.eq_ignore_ascii_case("native") {
            let found = native().into_iter().flat_map(|name| name.parse()).collect_vec();
            if found.is_empty() {
                return Err(bad_input(
                    "--gpu is `native`, but this machine shows no AMD GPU; name a chip or a \
                     product, or ask `rocmatrix doctor` why",
                ));
            }
            gpus.extend(found);
        } else {
            let gpu = named_gpu(name).map_err(|why| bad_input(format!("--gpu: {why}")))?;
            gpus.extend(members(&gpu));
        }
    }
    if gpus.is_empty() && !names.is_empty() {
        return Err(bad_input("--gpu is empty; name a chip or a product"));
    }
    Ok(gpus.into_iter().unique().collect())
}

fn named_gpu(name: &str) -> Result<TargetId, String> {
    if let Some(chip) = products::chip_of(name) {
        return Ok(TargetId::new(chip));
    }
    if !name.to_ascii_lowercase().contains("gfx") {
        let unknown = suggest::unknown("product", name, &products::all().collect_vec());
        return Err(format!("{unknown}; a chip such as gfx1100 will do too"));
    }
    let gpu = name.parse::<TargetId>().map_err(|error| error.to_string())?;
    if Processor::named(&gpu.processor).is_none() {
        let chips = Processor::all().iter().map(|chip| chip.name).collect_vec();
        return Err(suggest::unknown("chip", &gpu.processor, &chips));
    }
    Ok(gpu.without_wave_size())
}

/// The chips that a generic target stands for, or else the chip itself.
fn members(gpu: &TargetId) -> Vec<TargetId> {
    let with_features = |chip: &str| TargetId { processor: chip.into(), ..gpu.clone() };
    match target::generic_members(&gpu.processor) {
        members if members.is_empty() => vec![gpu.clone()],
        members => members.into_iter().map(with_features).collect(),
    }
}

/// Every chip that has a known product, or for which there is code.
pub fn usual_gpus(targets: &[TargetId]) -> Vec<TargetId> {
    let is_wanted = |chip: &&str| {
        !products::of_chip(chip).is_empty() || targets.iter().any(|it| it.processor == *chip)
    };
    let chips = Processor::all().iter().map(|chip| chip.name).filter(is_wanted);
    chips.map(TargetId::new).filter(|chip| !chip.is_generic()).collect()
}

/// Each target once, the oldest chip first.
pub fn in_order<'a>(targets: impl Iterator<Item = &'a TargetId>) -> Vec<TargetId> {
    targets.unique().cloned().sorted_by_key(TargetId::by_age).collect()
}
