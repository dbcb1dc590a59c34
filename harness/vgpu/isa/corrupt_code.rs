//! No code, descriptor or packet can make the interpreter panic or touch memory that is not mapped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::listing::Disassembler;
use super::{Dispatch, Memory, Region, run};

const PROCESSORS: [&str; 9] =
    ["gfx803", "gfx908", "gfx90a", "gfx950", "gfx1010", "gfx1030", "gfx1151", "gfx1201", "gfx1250"];
const DESCRIPTOR: u64 = 0x1_0000_0000;
const CODE: u64 = 0x2_0000_0000;
/// Small numbers are the likeliest addresses, so the data starts at 0.
const DATA_BYTES: usize = 256;
const GUARD_BYTES: usize = 64;
const GUARD: u8 = 0xa5;

/// Cancels the dispatch once its code has been found, so that each wave gets a single time slice.
struct CancellingMemory {
    regions: Vec<Region>,
    cancel: AtomicBool,
}

impl Memory for CancellingMemory {
    fn region(&self, address: u64) -> Option<Region> {
        self.cancel.fetch_or(address != DESCRIPTOR && address >= DATA_BYTES as u64, Relaxed);
        self.regions.region(address)
    }
}

/// Runs the code beside a data region that has unmapped host memory on both sides.
fn assert_stays_inside(processor: &str, packet: [u8; 64], descriptor: [u8; 64], code: &[u32]) {
    let host: Arc<Vec<AtomicU8>> =
        Arc::new((0..DATA_BYTES + 2 * GUARD_BYTES).map(|_| GUARD.into()).collect());
    // SAFETY: the data lies within `host`, whose atomics may be written while shared.
    let data = unsafe {
        Region::new(
            0,
            host[GUARD_BYTES..].as_ptr().cast_mut().cast(),
            DATA_BYTES,
            true,
            host.clone(),
        )
    };
    let code: Vec<u8> = code.iter().flat_map(|word| word.to_le_bytes()).collect();
    let regions =
        vec![data, Region::from_bytes(DESCRIPTOR, &descriptor), Region::from_bytes(CODE, &code)];
    let memory = CancellingMemory { regions, cancel: false.into() };
    let dispatch = Dispatch {
        processor: processor.into(),
        packet_address: 0,
        packet,
        queue_address: 64,
        dispatch_id: u64::MAX,
        lds_aperture: 1 << 48,
        scratch_aperture: 2 << 48,
        checks: Default::default(),
    };
    // The dispatch may end in any way, as long as it does not panic.
    let _ = run(&dispatch, &memory, &|_| (), &|_| (), &memory.cancel);
    let mut guards = host[..GUARD_BYTES].iter().chain(&host[GUARD_BYTES + DATA_BYTES..]);
    assert!(guards.all(|byte| byte.load(Relaxed) == GUARD));
}

fn with_fields(mut bytes: [u8; 64], fields: &[(usize, &[u8])]) -> [u8; 64] {
    for &(at, field) in fields {
        bytes[at..at + field.len()].copy_from_slice(field);
    }
    bytes
}

/// One workgroup of 40 work-items, with some scratch and LDS.
fn small_packet() -> [u8; 64] {
    let object = DESCRIPTOR.to_le_bytes();
    with_fields(
        [0; 64],
        &[(2, &[1]), (4, &[40]), (12, &[40]), (24, &[64]), (28, &[128]), (32, &object)],
    )
}

fn pointing_at_code(descriptor: [u8; 64]) -> [u8; 64] {
    with_fields(descriptor, &[(16, &(CODE - DESCRIPTOR).to_le_bytes())])
}

/// Most words are VOP2 or illegal, so the other encodings get extra weight. Words with few bits set
/// name low registers, which have been given values.
fn instruction() -> impl Strategy<Value = [u32; 4]> {
    let sparse = || (any::<u32>(), any::<u32>(), any::<u32>()).prop_map(|(a, b, c)| a & b & c);
    let word = || prop_oneof![any::<u32>(), sparse(), Just(u32::MAX), Just(1 << 31)];
    let top = prop_oneof![any::<u8>(), 0x7c_u8..0x80, 0xbe_u8..0xc0, 0xc0_u8..0xf8, 0xd0_u8..0xde];
    (top, any::<u32>(), [word(), word(), word()])
        .prop_map(|(top, first, [b, c, d])| [u32::from(top) << 24 | first >> 8, b, c, d])
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_instructions(
        processor in select(&PROCESSORS[..]),
        descriptor in any::<[u8; 64]>(),
        candidates in vec(instruction(), 64),
    ) {
        // Leaving out what would stop the wave at once lets more of the rest run.
        let disassembler = Disassembler::new(processor).unwrap();
        let runnable = candidates.iter().filter_map(|words| {
            let line = disassembler.line(words).ok().filter(|line| line.halt.is_none())?;
            Some(&words[..line.len / 4])
        });
        let runnable: Vec<&[u32]> = runnable.collect();
        // It rounds to nearest and preloads nothing, either of which would also stop it.
        let descriptor = with_fields(pointing_at_code(descriptor), &[(49, &[0]), (58, &[0, 0])]);
        for code in runnable.chunks(8) {
            assert_stays_inside(processor, small_packet(), descriptor, &code.concat());
        }
    }

    #[test]
    fn any_packet_and_descriptor(
        processor in select(&PROCESSORS[..]),
        damage in vec((0..32_usize, any::<u8>()), 0..6),
        descriptor in any::<[u8; 64]>(),
        code in vec(any::<u32>(), 0..80),
    ) {
        let mut packet = small_packet();
        damage.into_iter().for_each(|(at, byte)| packet[at] = byte);
        assert_stays_inside(processor, packet, pointing_at_code(descriptor), &code);
    }
}
