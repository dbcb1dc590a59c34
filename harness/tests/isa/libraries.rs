//! Code that ROCm brings: ocml's functions, `printf`, and the kernels with which HIP copies and fills.

use itertools::Itertools;

use super::objdump::assert_decoder_agrees;
use super::{assert_all_pass, project};
use crate::support::{Project, assert_contains};

const ITEMS: usize = 64;

/// ocml's name, the arguments, and the same function on the host.
type Function = (&'static str, &'static str, fn(f64) -> f64);

#[rustfmt::skip]
const FUNCTIONS: [Function; 26] = [
    ("sin", "x", f64::sin), ("cos", "x", f64::cos), ("tan", "x", f64::tan),
    ("asin", "x / 16", |x| (x / 16.0).asin()), ("acos", "x / 16", |x| (x / 16.0).acos()),
    ("atan", "x", f64::atan), ("atan2", "x, -2", |x| x.atan2(-2.0)),
    ("sinh", "x", f64::sinh), ("cosh", "x", f64::cosh), ("tanh", "x", f64::tanh),
    ("exp", "x", f64::exp), ("exp2", "x", f64::exp2), ("expm1", "x", f64::exp_m1),
    ("log", "x + 9", |x| (x + 9.0).ln()), ("log2", "x + 9", |x| (x + 9.0).log2()),
    ("log10", "x + 9", |x| (x + 9.0).log10()), ("log1p", "x + 8", |x| (x + 8.0).ln_1p()),
    ("pow", "1.5, x", |x| 1.5_f64.powf(x)), ("cbrt", "x", f64::cbrt),
    ("sqrt", "x + 9", |x| (x + 9.0).sqrt()), ("rsqrt", "x + 9", |x| (x + 9.0).sqrt().recip()),
    ("hypot", "x, 3", |x| x.hypot(3.0)), ("fmod", "x, 1.5", |x| x % 1.5), ("round", "x", f64::round),
    // An angle this large needs the slow path of range reduction. It does not fit a half.
    ("sin", "x * 0x1p100", |x| (x * 2_f64.powi(100)).sin()),
    ("cos", "x * 0x1p40", |x| (x * 2_f64.powi(40)).cos()),
];

/// One kernel that calls them all for one type, and widens what they return.
fn math_project(c_type: &str, suffix: &str, functions: &[Function], tolerance: f64) -> Project {
    let project = project(&format!(
        "source = 'math.cl'\nlibraries = ['ocml']\nentry = 'math'\n\
         grid = [{ITEMS}]\nworkgroup = [{ITEMS}]\n\
         args = [{{ buffer = 'f64', expect = 'expected.bin', len = {}, tolerance = {tolerance:e} }}]",
        ITEMS * functions.len()
    ));
    let calls = functions.iter().enumerate().map(|(row, (name, arguments, _))| {
        let parameters = arguments.split(',').map(|_| c_type).join(", ");
        format!(
            "{c_type} __ocml_{name}_{suffix}({parameters});
             out[{row} * {ITEMS} + i] = __ocml_{name}_{suffix}({arguments});"
        )
    });
    let source = format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
         __kernel void math(__global double *out) {{
           int i = __builtin_amdgcn_workitem_id_x();
           {c_type} x = (i - 32) * 0.25f;
           {}
         }}",
        calls.format("\n")
    );
    let inputs = (0..ITEMS).map(|i| (i as f64 - 32.0) / 4.0);
    let expected = functions.iter().flat_map(|(.., on_host)| inputs.clone().map(on_host));
    project.write("math.cl", source);
    project.write("expected.bin", expected.flat_map(f64::to_le_bytes).collect_vec());
    project
}

fn check_math(project: &Project) {
    for axes in ["--target gfx803,gfx942,gfx1030", "--llvm 22 --target gfx900,gfx1100,gfx1201"] {
        let cells = project.run(axes);
        assert_decoder_agrees(project, &cells);
        assert_all_pass(&cells);
    }
}

#[test]
fn ocml_is_accurate_for_halves() {
    check_math(&math_project("half", "f16", &FUNCTIONS[..FUNCTIONS.len() - 2], 2e-3));
}

#[test]
fn ocml_is_accurate_for_floats() {
    check_math(&math_project("float", "f32", &FUNCTIONS, 5e-7));
}

#[test]
fn ocml_is_accurate_for_doubles() {
    check_math(&math_project("double", "f64", &FUNCTIONS, 1e-15));
}

#[test]
fn hip_fills_and_copies_with_its_own_kernels() {
    let project = project("run = ['./fill_and_copy', '{{ rocm_path }}/lib/libamdhip64.so']");
    project.write("fill_and_copy.c", include_str!("fill_and_copy.c"));
    project.cc(&["fill_and_copy.c", "-o", "fill_and_copy", "-ldl"]);
    assert_all_pass(&project.run("--loader hip --target gfx803,gfx90a,gfx1030,gfx1201"));
}

/// The wave waits until a thread of the runtime has served it, and wakes that thread by a message.
#[test]
fn hip_serves_a_kernel_that_prints() {
    let project = project(
        "source = 'test.hip'\nlibraries = ['ockl']\ngrid = [1]\nworkgroup = [1]\n\
         args = [{ buffer = 'u32', expect = [42] }]",
    );
    project.write(
        "test.hip",
        r#"extern "C" __device__ int printf(const char *, ...);
           extern "C" __global__ void test(unsigned *out) { printf("answer: %d\n", *out = 42); }"#,
    );
    let cells = project.run("--loader hip --target gfx90a,gfx1201");
    assert_all_pass(&cells);
    cells.iter().for_each(|cell| assert_contains(&cell["stages"].to_string(), "answer: 42"));
}
