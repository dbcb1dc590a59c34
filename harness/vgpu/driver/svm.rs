//! Shared virtual memory: ranges of the program's ordinary memory that GPUs may reach.
//!
//! Managed memory and pinned host memory are built on this. No page ever migrates here, so most
//! attributes are only remembered, for the program to read back.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use rangemap::RangeMap;

use super::abi::{self, SvmAttribute};
use super::gpu::{PAGE, lock};
use super::sys::{self, errno};
use super::unmapped;
use crate::vgpu::isa::Region;

/// The logarithm of the number of pages that migrate together.
const DEFAULT_GRANULARITY: u32 = 9;
const LARGEST_GRANULARITY: u32 = 0x3f;

#[derive(Default)]
pub struct SharedMemory {
    /// With xnack, a GPU asks for the pages that it misses, so it reaches all of them.
    pub xnack: AtomicBool,
    properties: Mutex<Properties>,
}

/// One thing that can be said of a page. Those of a GPU carry its id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Property {
    PreferredLocation,
    PrefetchLocation,
    Granularity,
    Flag(u32),
    Reachable(u32),
    InPlace(u32),
}

#[derive(Default)]
struct Properties(BTreeMap<Property, RangeMap<u64, u32>>);

impl SharedMemory {
    pub fn set(&self, pages: Range<u64>, attributes: &[SvmAttribute]) -> io::Result<()> {
        let changes = attributes.iter().map(changes).collect::<io::Result<Vec<_>>>()?;
        let mut properties = self.properties_of(&pages)?;
        for (property, value) in changes.into_iter().flatten() {
            properties.0.entry(property).or_default().insert(pages.clone(), value);
        }
        unmapped::start_generation();
        Ok(())
    }

    /// Fills in each attribute with what holds for all of the pages.
    pub fn get(&self, pages: Range<u64>, attributes: &mut [SvmAttribute]) -> io::Result<()> {
        let properties = self.properties_of(&pages)?;
        let values = |property| properties.values(property, &pages, self.default_of(property));
        let is_always = |property, wanted| values(property) == BTreeSet::from([wanted]);
        let location = |property| match Vec::from_iter(values(property))[..] {
            [everywhere] => everywhere,
            _ => abi::SVM_NOWHERE,
        };
        let flags_with = |wanted| {
            each_flag(u32::MAX).filter(|&flag| is_always(Property::Flag(flag), wanted)).sum()
        };
        for SvmAttribute { kind, value } in attributes {
            match *kind {
                abi::SVM_PREFERRED_LOCATION => *value = location(Property::PreferredLocation),
                abi::SVM_PREFETCH_LOCATION => *value = location(Property::PrefetchLocation),
                abi::SVM_GRANULARITY => {
                    *value = values(Property::Granularity).pop_first().unwrap_or(0)
                }
                abi::SVM_SET_FLAGS => *value = flags_with(1),
                abi::SVM_CLEAR_FLAGS => *value = flags_with(0),
                abi::SVM_ACCESS if is_always(Property::InPlace(*value), 1) => {
                    *kind = abi::SVM_ACCESS_IN_PLACE;
                }
                abi::SVM_ACCESS if is_always(Property::Reachable(*value), 1) => {}
                abi::SVM_ACCESS => *kind = abi::SVM_NO_ACCESS,
                _ => return Err(errno(libc::EINVAL)),
            }
        }
        Ok(())
    }

    /// The pages around this address that the GPU was given access to.
    pub fn region(&self, gpu_id: u32, address: u64) -> Option<Region> {
        let properties = self.properties();
        let reachable = properties.0.get(&Property::Reachable(gpu_id))?;
        let (pages, _) = reachable.get_key_value(&address).filter(|(_, value)| **value == 1)?;
        let (Range { start, end }, read_only) =
            properties.run_around(Property::Flag(abi::SVM_READ_ONLY), address, pages);
        Some(sys::host_memory(start, start, end - start, read_only != Some(1)))
    }

    /// Call this for addresses that now hold something else.
    pub fn forget(&self, pages: Range<u64>) {
        self.properties().remove(pages);
    }

    fn properties_of(&self, pages: &Range<u64>) -> io::Result<MutexGuard<'_, Properties>> {
        if pages.is_empty() || !(pages.start | pages.end).is_multiple_of(PAGE) {
            return Err(errno(libc::EINVAL));
        }
        if sys::is_mapped(pages) { Ok(self.properties()) } else { Err(errno(libc::EFAULT)) }
    }

    /// As in Linux, a page loses its properties when the program unmaps it.
    fn properties(&self) -> MutexGuard<'_, Properties> {
        let mut properties = lock(&self.properties);
        unmapped::take().for_each(|pages| properties.remove(pages));
        properties
    }

    fn default_of(&self, property: Property) -> u32 {
        match property {
            Property::PreferredLocation | Property::PrefetchLocation => abi::SVM_NOWHERE,
            Property::Granularity => DEFAULT_GRANULARITY,
            Property::Flag(flag) => {
                [abi::SVM_HOST_ACCESS, abi::SVM_COHERENT].contains(&flag).into()
            }
            Property::Reachable(_) => self.xnack.load(Relaxed).into(),
            Property::InPlace(_) => 0,
        }
    }
}

impl Properties {
    /// The values that the property has anywhere in these pages.
    fn values(&self, property: Property, pages: &Range<u64>, default: u32) -> BTreeSet<u32> {
        let Some(stated) = self.0.get(&property) else { return [default].into() };
        let values = stated.overlapping(pages).map(|(_, value)| *value);
        values.chain(stated.gaps(pages).map(|_| default)).collect()
    }

    /// The part of `pages` around the address in which the property does not change, and its value.
    fn run_around(
        &self,
        property: Property,
        address: u64,
        pages: &Range<u64>,
    ) -> (Range<u64>, Option<u32>) {
        let Some(stated) = self.0.get(&property) else { return (pages.clone(), None) };
        match stated.get_key_value(&address) {
            Some((run, value)) => {
                (run.start.max(pages.start)..run.end.min(pages.end), Some(*value))
            }
            None => (stated.gaps(pages).find(|gap| gap.contains(&address)).unwrap_or(0..0), None),
        }
    }

    fn remove(&mut self, pages: Range<u64>) {
        if !pages.is_empty() {
            self.0.values_mut().for_each(|stated| stated.remove(pages.clone()));
        }
    }
}

fn changes(&SvmAttribute { kind, value }: &SvmAttribute) -> io::Result<Vec<(Property, u32)>> {
    let access = |reachable, in_place| {
        vec![(Property::Reachable(value), reachable), (Property::InPlace(value), in_place)]
    };
    let flags = |to| each_flag(value).map(|flag| (Property::Flag(flag), to)).collect();
    Ok(match kind {
        abi::SVM_PREFERRED_LOCATION => vec![(Property::PreferredLocation, value)],
        abi::SVM_PREFETCH_LOCATION => vec![(Property::PrefetchLocation, value)],
        abi::SVM_GRANULARITY => vec![(Property::Granularity, value.min(LARGEST_GRANULARITY))],
        abi::SVM_ACCESS => access(1, 0),
        abi::SVM_ACCESS_IN_PLACE => access(1, 1),
        abi::SVM_NO_ACCESS => access(0, 0),
        // Only a queue's save area asks for this flag, and the runtime then allocates that instead.
        // So the `driver` axis checks the stricter of the two ways that a machine may take.
        abi::SVM_SET_FLAGS if value & abi::SVM_ALWAYS_MAPPED == 0 => flags(1),
        abi::SVM_CLEAR_FLAGS => flags(0),
        _ => return Err(errno(libc::EINVAL)),
    })
}

fn each_flag(flags: u32) -> impl Iterator<Item = u32> {
    (0..abi::SVM_FLAG_COUNT).map(|bit| 1 << bit).filter(move |flag| flags & flag != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GPU: u32 = 7;

    /// Three whole pages of this process.
    fn pages(storage: &[u8]) -> [Range<u64>; 3] {
        let start = (storage.as_ptr() as u64).next_multiple_of(PAGE);
        [0, 1, 2].map(|index| start + index * PAGE..start + (index + 1) * PAGE)
    }

    fn set(memory: &SharedMemory, pages: &Range<u64>, kind: u32, value: u32) {
        memory.set(pages.clone(), &[SvmAttribute { kind, value }]).unwrap();
    }

    fn get(memory: &SharedMemory, pages: &Range<u64>, kind: u32, value: u32) -> (u32, u32) {
        let mut asked = [SvmAttribute { kind, value }];
        memory.get(pages.clone(), &mut asked).unwrap();
        (asked[0].kind, asked[0].value)
    }

    #[test]
    fn a_gpu_reaches_the_pages_that_it_was_given_and_writes_those_that_are_not_read_only() {
        let (memory, storage) = (SharedMemory::default(), vec![0; 4 * PAGE as usize]);
        let [first, second, third] = pages(&storage);
        set(&memory, &first, abi::SVM_ACCESS, GPU);
        set(&memory, &second, abi::SVM_ACCESS_IN_PLACE, GPU);
        assert_eq!(memory.region(GPU, first.start).unwrap().byte_len() as u64, 2 * PAGE);
        assert!(memory.region(GPU, third.start).is_none());
        assert!(memory.region(GPU + 1, first.start).is_none());

        set(&memory, &second, abi::SVM_SET_FLAGS, abi::SVM_READ_ONLY);
        let can_write =
            |address| memory.region(GPU, address).unwrap().atomic_u32(address).is_some();
        assert_eq!([first.start, second.start].map(can_write), [true, false]);

        set(&memory, &first, abi::SVM_NO_ACCESS, GPU);
        assert!(memory.region(GPU, first.start).is_none());
    }

    #[test]
    fn a_query_gives_only_what_holds_for_every_page() {
        let (memory, storage) = (SharedMemory::default(), vec![0; 4 * PAGE as usize]);
        let [first, second, _] = pages(&storage);
        let both = first.start..second.end;
        set(&memory, &first, abi::SVM_PREFERRED_LOCATION, GPU);
        set(&memory, &first, abi::SVM_ACCESS, GPU);
        set(&memory, &first, abi::SVM_CLEAR_FLAGS, abi::SVM_COHERENT);

        assert_eq!(get(&memory, &first, abi::SVM_PREFERRED_LOCATION, 0).1, GPU);
        assert_eq!(get(&memory, &both, abi::SVM_PREFERRED_LOCATION, 0).1, abi::SVM_NOWHERE);
        assert_eq!(get(&memory, &first, abi::SVM_ACCESS, GPU).0, abi::SVM_ACCESS);
        assert_eq!(get(&memory, &both, abi::SVM_ACCESS, GPU).0, abi::SVM_NO_ACCESS);
        assert_eq!(get(&memory, &both, abi::SVM_SET_FLAGS, 0).1, abi::SVM_HOST_ACCESS);
        assert_eq!(get(&memory, &both, abi::SVM_CLEAR_FLAGS, 0).1 & abi::SVM_COHERENT, 0);
    }
}
