//! `out-of-bounds`.

use std::fs;

use rocmatrix::amdgpu::code_object::CodeObject;

use super::{check_sources, judgement};
use crate::support::{Project, assert_contains};

#[test]
fn an_access_outside_a_buffer_is_caught_to_the_byte() {
    let write = |offset: i32| {
        let expected =
            format!("fail, out-of-bounds: writes to byte {offset} of the nearest buffer");
        (format!("((volatile global uchar *)out)[{offset}] = 1;"), expected)
    };
    let [(after, is_after), (before, is_before), (far, is_far)] = [512, -1, 8192].map(write);
    check_sources(&[
        ("gfx900", &write(511).0, "pass."),
        ("gfx900", &after, &is_after),
        ("gfx1100", &before, &is_before),
        ("gfx942", &far, &is_far),
        ("gfx90a", "out[i] = in[i + 1];", "fail, out-of-bounds: reads from byte 512 "),
        ("gfx1201", "out[i] = in[i - 1];", "fail, out-of-bounds: reads from byte -4 "),
        ("gfx90a", "uint unused = in[i + 1];", "pass, warning: out-of-bounds: reads"),
    ]);
}

#[test]
fn a_fault_names_the_nearest_buffer_only_if_one_is_near() {
    for (address, expected) in [("out - (1ul << 32)", "of the nearest"), ("4096", "no buffer is")] {
        let project = Project::with_matrix(
            "[matrix]\nrocm = '6.3'\nllvm = '19'\ntarget = 'gfx900'
            [kernel.k]\nsource = 'k.cl'\ngrid = [1]\nworkgroup = [1]
            args = [{ buffer = 'u32', len = 1, expect = '5' }]",
        );
        let body = format!("*(volatile global uint *)({address}) = 5;");
        project.write("k.cl", format!("kernel void k(global uint *out) {{ {body} }}"));
        assert_contains(&judgement(&project.run_one("")), expected);
    }
}

#[test]
fn more_sgprs_than_the_descriptor_declares_are_wrong_before_gfx10() {
    const RSRC1: u64 = 48;
    for (target, expected) in [("gfx900", "fail, out-of-bounds: s40 is"), ("gfx1030", "pass.")] {
        let matrix = |code: &str| {
            format!(
                "[matrix]\nrocm = '6.3'\nllvm = '19'\ntarget = '{target}'
                [kernel.k]\n{code}\ngrid = [1]\nworkgroup = [1]
                args = [{{ buffer = 'u32', len = 1, expect = '5' }}]"
            )
        };
        let project = Project::with_matrix(&matrix("source = 'k.cl'"));
        let body = r#"__asm__("s_mov_b32 s40, 5\nv_mov_b32 %0, s40" : "=v"(*out) : : "s40");"#;
        project.write("k.cl", format!("kernel void k(global uint *out) {{ {body} }}"));
        let built = project.run_one("");
        assert_contains(&judgement(&built), "pass.");

        let file = project.path("reports/latest").join(built["object"]["file"].as_str().unwrap());
        let mut object = fs::read(file).unwrap();
        // The descriptor is in the first segment, where an address is an offset in the file.
        let descriptor = CodeObject::parse(&object).unwrap().kernels.remove(0).descriptor.unwrap();
        let at = (descriptor.address + RSRC1) as usize;
        object[at..at + 4].copy_from_slice(&(descriptor.rsrc1 & !(0xf << 6)).to_le_bytes());
        project.write("k.hsaco", object).write("matrix.toml", matrix("object = 'k.hsaco'"));
        assert_contains(&judgement(&project.run_one("")), expected);
    }
}
