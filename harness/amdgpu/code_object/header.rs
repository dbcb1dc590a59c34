//! What the ELF header says of a code object's version and target, read as ROCr's loader reads it.

use super::elf::{Elf, NoteKind};
use super::metadata::Metadata;
use super::{NEWEST_VERSION, ObjectDefect, field};
use crate::amdgpu::chips::Processor;
use crate::amdgpu::target::{self, TargetId};

const OS_ABI_AMDHSA: u8 = 64;
/// The version whose `EI_ABIVERSION` is 0. Later ones count up from it.
const FIRST_VERSION: u8 = 2;
const V2_VERSION_NOTE: NoteKind = (b"AMD", 1);
const V2_ISA_NOTE: NoteKind = (b"AMD", 3);

const V3_XNACK: u32 = 0x100;
const V3_SRAMECC: u32 = 0x200;
const V4_XNACK_SHIFT: u32 = 8;
const V4_SRAMECC_SHIFT: u32 = 10;
const V4_FEATURE_OFF: u32 = 2;
const V4_FEATURE_ON: u32 = 3;

pub fn mach(elf: &Elf) -> u8 {
    elf.flags.to_le_bytes()[0]
}

fn claimed_version(elf: &Elf) -> u8 {
    elf.abi_version.saturating_add(FIRST_VERSION)
}

pub fn version(elf: &Elf, problems: &mut Vec<ObjectDefect>) -> Option<u8> {
    let claimed = claimed_version(elf);
    if claimed > NEWEST_VERSION {
        problems.push(ObjectDefect::UnknownVersion { abi_version: elf.abi_version });
    }
    if claimed > FIRST_VERSION {
        return Some(claimed);
    }
    let major = elf.notes(V2_VERSION_NOTE).find_map(|note| field(note, 0).map(u32::from_le_bytes));
    let version = major.and_then(|major| u8::try_from(major).ok());
    let version = version.filter(|version| (1..=FIRST_VERSION).contains(version));
    if version.is_none() {
        problems.push(ObjectDefect::NoVersionNote);
    }
    version
}

pub fn target(elf: &Elf, problems: &mut Vec<ObjectDefect>) -> Option<TargetId> {
    let version = claimed_version(elf);
    if version == FIRST_VERSION {
        match elf.notes(V2_ISA_NOTE).find_map(v2_target) {
            Some(target) => return Some(target),
            None if elf.notes(V2_VERSION_NOTE).next().is_some() => {
                problems.push(ObjectDefect::NoIsaNote)
            }
            None => {}
        }
    }
    let Some(processor) = Processor::by_mach(mach(elf)) else {
        problems.push(match mach(elf) {
            0 => ObjectDefect::NoProcessor,
            mach => ObjectDefect::UnknownProcessor { mach },
        });
        return None;
    };
    let mut target = TargetId::new(processor.name);
    if version == 3 {
        // A clear bit means off, where the processor has the feature at all.
        let setting = |bit, has_feature: bool| {
            let is_on = elf.flags & bit != 0;
            (is_on || has_feature).then_some(is_on)
        };
        target.xnack = setting(V3_XNACK, processor.has_xnack);
        target.sramecc = setting(V3_SRAMECC, processor.has_sramecc);
    } else if version > 3 {
        let setting = |shift: u32| match elf.flags >> shift & 0b11 {
            V4_FEATURE_OFF => Some(false),
            V4_FEATURE_ON => Some(true),
            _ => None,
        };
        target.xnack = setting(V4_XNACK_SHIFT);
        target.sramecc = setting(V4_SRAMECC_SHIFT);
    }
    Some(target)
}

/// Version 2 has no feature bits. It gives XNACK variants a stepping of their own instead.
fn v2_target(note: &[u8]) -> Option<TargetId> {
    let u32_at = |offset| field(note, offset).map(u32::from_le_bytes);
    let (major, minor, stepping) = (u32_at(4)?, u32_at(8)?, u32_at(12)?);
    let (stepping, xnack) = match (major, minor, stepping) {
        (9, 0, 1 | 3 | 5 | 7) => (stepping - 1, true),
        (8, 0, 1) | (8, 1, 0) => (stepping, true),
        (8, 0, 0) => (2, false),
        (8, 0, 4) => (3, false),
        _ => (stepping, false),
    };
    let processor = Processor::named(&target::from_version(major, minor, stepping))?;
    Some(TargetId {
        xnack: processor.has_xnack.then_some(xnack),
        sramecc: processor.has_sramecc.then_some(false),
        ..TargetId::new(processor.name)
    })
}

pub fn check_loadable(elf: &Elf, problems: &mut Vec<ObjectDefect>) {
    if elf.os_abi != OS_ABI_AMDHSA {
        problems.push(ObjectDefect::WrongOsAbi { os_abi: elf.os_abi });
    }
    if elf.is_relocatable {
        problems.push(ObjectDefect::NotLinked);
    } else if !elf.has_program_headers() {
        problems.push(ObjectDefect::NoProgramHeaders);
    } else if elf.loadable_segments().next().is_none() {
        problems.push(ObjectDefect::NoLoadableSegment);
    }
    if elf.is_stripped {
        problems.push(ObjectDefect::Stripped);
    }
}

pub fn check_against(
    metadata: &Metadata,
    elf: &Elf,
    target: Option<&TargetId>,
    problems: &mut Vec<ObjectDefect>,
) {
    let header = claimed_version(elf);
    if let Some(versions) = &metadata.versions
        && !versions.contains(&header)
        && header <= NEWEST_VERSION
    {
        problems.push(ObjectDefect::VersionConflict { header, metadata: versions.clone() });
    }
    if let (Some(header), Some(metadata)) = (target, &metadata.target)
        && (header.processor != metadata.processor || !header.conflicts_with(metadata).is_empty())
    {
        problems.push(ObjectDefect::TargetConflict {
            header: header.clone(),
            metadata: metadata.clone(),
        });
    }
}
