//! A kernel that cannot work is refused while planning.

use super::{ONE_CELL, assert_refused};
use crate::support::{Project, assert_contains};

fn project(keys: &str) -> Project {
    let project = Project::with_matrix(&format!("{ONE_CELL}[kernel.k]\n{keys}"));
    project.write("k.cl", "").write("k.cu", "").write("seven.bin", [0; 7]).write("x.csv", "1,2\n");
    project
}

#[test]
fn keys_that_cannot_work() {
    assert_refused(
        &project("entry = 'k'"),
        5,
        "needs `source`, `program`, `object`, `compile` or `run`",
    );
    for (keys, line, advice) in [
        ("source = 'absent.cl'", 6, "relative to the file"),
        ("source = 'k.cu'", 6, "needs `compile`"),
        ("source = 'k.cl'\nobject = 'k.cu'", 7, "do not go together"),
        ("source = 'k.cl'\noptimize = 4", 7, "0, 1, 2, 3"),
        ("source = 'k.cl'\nlibraries = '../ocml'", 7, "such as \"ocml\""),
        ("object = 'k.cu'\nflags = '-g'", 7, "with a `source`"),
        ("run = 'python3 test.py'", 6, "never passes through a shell"),
        ("run = []", 6, "names no program"),
        ("run = ['t', '{{ object }}']", 6, "a kernel that builds one"),
        ("run = ['t', '{{ setup_dir }}']", 6, "a kernel with `setup`"),
        ("compile = ['cc', '{{ tagret }}']", 6, "did you mean `target`?"),
        ("compile = ['cc', '{{ target']", 6, "not a template"),
        ("compile = 'cc'\ninputs = ['k.cu', 'absent']", 7, "cannot read"),
        ("source = 'k.cl'\nargs = []\nworkgroup = 1", 5, "`grid` is missing"),
        ("source = 'k.cl'\nargs = []\nworkgroup = 1\ngrid = [1, 1, 1, 1]", 9, "three dimensions"),
        ("source = 'k.cl'\nargs = []\ngrid = '{{ wave }}'", 8, "unknown variable `wave`"),
        ("source = 'k.cl'\nargs = []\ngrid = '{{ target }}'", 5, "its template gives \"gfx90a\""),
        ("source = 'k.cl'\ngrid = 1\nargs = [{ pointer = 8 }]", 8, "can only be 0"),
        ("extends = 'nothing'", 6, "unknown kernel `nothing`"),
        ("source = 'k.cl'\n[kernel.loop]\nextends = 'loop'", 8, "extends a kernel itself"),
        ("source = 'k.cl'\nargs = []\ngrid = 1\nworkgroup = 0", 9, "from 1 to 65535"),
    ] {
        assert_refused(&project(keys), line, advice);
    }
}

#[test]
fn arguments_that_cannot_work() {
    for (argument, advice) in [
        ("len = 4", "a `buffer`, a `scalar`, `lds` or a null `pointer`"),
        ("buffer = 'float', len = 4", "one of u8"),
        ("buffer = 'u32', data = 'i'", "`len` is missing"),
        ("buffer = 'u32', data = []", "has 0 elements"),
        ("buffer = 'f64', len = 200_000_000", "1 GiB"),
        ("buffer = 'u32', len = 3, expect = [1, 2]", "has 2 elements, but the buffer has 3"),
        ("buffer = 'u32', data = [1], expect = [1, 2]", "has 2 elements, but the buffer has 1"),
        ("buffer = 'u8', data = [1, 256]", "256 does not fit the type u8"),
        ("buffer = 'i32', data = [1.5]", "1.5 does not fit"),
        ("buffer = 'f16', data = [1e6]", "does not fit the type f16"),
        ("buffer = 'u16', len = 70000, data = 'i'", "does not fit"),
        ("buffer = 'u32', len = 4, data = '3 // i'", "at i = 0"),
        ("buffer = 'u32', len = 4, data = 'i ^ 2'", "pow(a, b)"),
        ("buffer = 'u32', data = 'absent.npy'", "cannot read"),
        ("buffer = 'u32', data = 'seven.bin'", "7 bytes"),
        ("buffer = 'u32', data = 'x.csv'", "raw little-endian or .npy"),
        ("buffer = 'u32', expect = [1], tolerance = 0.1", "a buffer of floats"),
        ("buffer = 'f32', expect = [1], tolerance = -1", "from 0 up"),
        ("scalar = 'u32'", "`value` is missing"),
        ("scalar = 'u32', value = -1", "does not fit"),
        ("scalar = 'u32', value = 1, len = 2", "is for a `buffer`"),
    ] {
        let keys = format!("source = 'k.cl'\ngrid = 1\nworkgroup = 1\nargs = [{{ {argument} }}]");
        assert_refused(&project(&keys), 9, advice);
    }
}

#[test]
fn the_files_of_a_kernel_that_is_not_chosen_may_be_absent() {
    project("object = 'later.hsaco'").rocmatrix("plan --kernel saxpy").expect(0);
}

#[test]
fn a_data_file_that_is_text_is_named() {
    let project =
        project("source = 'k.cl'\ngrid = [1]\nargs = [{ buffer = 'u32', data = 'a.dat' }]");
    project.write("k.cl", "").write("a.dat", "  7\n  8\n");
    assert_contains(&project.rocmatrix("plan").expect(0).stderr, "a.dat looks like text");
    project.write("a.dat", "version https://git-lfs.github.com/spec/v1\nsize 160\n");
    assert_contains(&project.rocmatrix("plan").expect(2).stderr, "Git LFS pointer");
}
