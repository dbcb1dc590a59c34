//! A lowered instruction does exactly what its action does.

use std::collections::BTreeSet;

use super::*;
use crate::vgpu::isa::action::alu::Alu;
use crate::vgpu::isa::bits::join;
use crate::vgpu::isa::machine::operand::Target;
use crate::vgpu::isa::machine::wave::Mode;
use crate::vgpu::isa::operation::types::Type;
use crate::vgpu::isa::samples::{self, Random, VGPRS, scalar_state};

const KEEPS_DENORMALS: Mode = Mode(0x2f0);
/// It flushes those of `f32`, and lets the output modifier work.
const FLUSHES: Mode = Mode(0x0c0);

#[test]
fn lowered_instructions_agree_with_their_actions() {
    let (mut random, memory) = (Random(1), Vec::new());
    let (mut unit, mut names) = (samples::unit(&memory), BTreeSet::new());
    for (processor, lanes) in [("gfx803", 64), ("gfx950", 64), ("gfx1100", 64), ("gfx1250", 32)] {
        let chip = Chip::named(processor).unwrap();
        let waves = [KEEPS_DENORMALS, FLUSHES].map(|mode| random.wave(lanes, mode));
        for (instruction, action) in random.instructions(chip, &samples::arithmetic(chip), 12000) {
            let mut expected = waves[random.pick(&[0, 0, 1])].clone();
            random.stir(&mut expected);
            let widest = Simd::widest();
            let simd = random.pick(&[widest, widest.map(Simd::without_avx512)]);
            let Some(steps) = lower(&action, chip, &expected, simd) else { continue };
            let mut actual = expected.clone();
            steps.iter().for_each(|step| step(&mut actual));
            action.run(&mut expected, &mut unit).unwrap();

            let context = || format!("{processor} {simd:?} {:x?} {action:x?}", expected.mode);
            assert!(scalar_state(&actual) == scalar_state(&expected), "{}", context());
            for index in (0..VGPRS).filter(|&index| actual.vgpr(index) != expected.vgpr(index)) {
                for lane in 0..lanes {
                    let [ours, theirs] = [&actual, &expected].map(|it| it.vgpr(index)[lane]);
                    let is_nan = |wave| holds_nan(&action, wave, lane);
                    let agrees = ours == theirs || is_nan(&actual) && is_nan(&expected);
                    assert!(
                        agrees,
                        "v{index}[{lane}] is {ours:#x}, not {theirs:#x}: {}",
                        context()
                    );
                }
            }
            names.insert(instruction.mnemonic);
        }
    }
    let vector = names.iter().filter(|name| name.starts_with("v_")).count();
    assert!(vector > 350 || Simd::widest().is_none(), "only {vector} were lowered");
}

/// Which NaN comes out is left open. So is a result that is too large for its part to show one.
fn holds_nan(action: &Action, wave: &Wave, lane: usize) -> bool {
    let is_nan = |alu: &Alu| match (alu.operation.result, alu.target) {
        (Some(ty @ (Type::F16 | Type::F32 | Type::F64)), Target::Vector(index, part)) => {
            let bits = join(wave.vgpr(index)[lane] >> part.shift, wave.vgpr(index + 1)[lane]);
            part.bits < ty.bits.min(32) || ty.value_of(bits).is_nan()
        }
        _ => false,
    };
    match action {
        Action::Alu(alu) => is_nan(alu),
        Action::Pair(pair) => pair.iter().any(is_nan),
        _ => false,
    }
}
