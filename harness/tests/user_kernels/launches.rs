//! Launch sizes that depend on the cell or on the object, and null pointers.

use itertools::Itertools;

use super::{message, with_kernel};
use crate::support::{Project, assert_contains, assert_verdict, verdict};

/// Writes the workgroup's first two sizes, the grid's first, and whether `null` is null.
const SIZES: &str = r#"
__kernel ATTRIBUTE void sizes(__global unsigned *null, __global unsigned *out) {
  out[0] = __builtin_amdgcn_workgroup_size_x() / UNIT;
  out[1] = __builtin_amdgcn_workgroup_size_y();
  out[2] = __builtin_amdgcn_grid_size_x() / UNIT;
  out[3] = null == 0;
}
"#;

fn project(attribute: &str, unit: &str, keys: &str) -> Project {
    let project = with_kernel(&format!("source = 'sizes.cl'\n{keys}"));
    project.write("sizes.cl", SIZES.replace("ATTRIBUTE", attribute).replace("UNIT", unit));
    project
}

#[test]
fn sizes_follow_the_wave_size_and_the_axes() {
    let keys = r#"
        grid = ["{{ groups * 2 * wave_size }}"]
        workgroup = "2 * {{ wave_size }}"
        args = [{ pointer = 0 }, { buffer = "u32", expect = [2, 1, 6, 1] }]
        [matrix.axes]
        groups = 3"#;
    let project = project("", "__builtin_amdgcn_wavefrontsize()", keys);
    let cells = project.run("--target gfx90a,gfx1100,gfx1100:wave64");
    assert_eq!(cells.iter().map(verdict).collect_vec(), ["pass shutdown"; 3]);
    assert_verdict(&project.run_one("--set groups=4"), "fail verify");
    let refusal = project.rocmatrix("run --set groups=0").expect(2).stderr;
    assert_contains(&refusal, "`grid` takes a whole number from 1 to 4294967295");

    // The object's own wave size counts, and not the default of the target.
    let object = format!("reports/latest/{}", {
        let cell = project.run_one("--target gfx1100:wave64");
        cell["object"]["file"].as_str().unwrap().to_owned()
    });
    std::fs::copy(project.path(&object), project.path("wide.hsaco")).unwrap();
    let prebuilt =
        project.read("matrix.toml").replace("source = 'sizes.cl'", "object = 'wide.hsaco'");
    project.write("matrix.toml", prebuilt);
    assert_verdict(&project.run_one("--target gfx1100"), "pass shutdown");
}

#[test]
fn the_workgroup_defaults_to_the_required_size_and_spare_null_pointers_are_dropped() {
    let keys = "grid = [16, 2]\n\
                args = [{ pointer = 0 }, { buffer = 'u32', expect = [8, 2, 16, 1] }, { pointer = 0 }]";
    let required = project("__attribute__((reqd_work_group_size(8, 2, 1)))", "1", keys);
    let verdicts = required.run("--loader hsa,hip").iter().map(verdict).collect_vec();
    assert_eq!(verdicts, ["pass shutdown"; 2]);
    let cell = project("", "1", keys).run_one("");
    assert_contains(message(&cell), "`workgroup` must be given, with at most 256 work-items");
}

#[test]
fn the_terminal_says_how_each_launch_disagrees_with_its_kernel() {
    let keys = "grid = 1\nworkgroup = 1\nargs = [{ pointer = 0 }]\n\
                [kernel.other]\nextends = 'own'\n\
                args = [{ pointer = 0 }, { scalar = 'u32', value = 1 }]";
    let shown = project("", "1", keys).rocmatrix("run --device virtual").expect(0).stdout;
    assert_contains(
        &shown,
        "`sizes` takes 2 arguments, but `args` has 1; it takes a buffer, a buffer",
    );
    assert_contains(&shown, "but args[1] is a scalar of 4 bytes");
}
