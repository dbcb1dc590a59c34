//! The `driver` axis decides which Linux the virtual GPU plays, and so which queues it refuses.

use serde_json::{Value, json};

use crate::support::{Project, assert_contains, assert_verdict};

const SAXPY: &str = "--llvm 19 --kernel saxpy";

/// Such as `6.3 gfx1151 6.18.4`, for each cell that did not pass. Each must be a refused queue.
#[track_caller]
fn refused(cells: &[Value]) -> Vec<String> {
    let describe = |cell: &Value| {
        assert_eq!(cell["cause"]["id"], "driver-refuses-queue", "{cell:#}");
        assert_eq!(cell["other_causes"].as_array().map_or(0, Vec::len), 0, "{cell:#}");
        ["rocm", "target", "driver"].map(|axis| cell[axis].as_str().unwrap()).join(" ")
    };
    cells.iter().filter(|cell| cell["outcome"] != "pass").map(describe).collect()
}

#[test]
fn a_newer_linux_refuses_the_queues_of_rocm_6_on_gfx1151() {
    let project = Project::new();
    let cells = project
        .run(&format!("{SAXPY} --rocm 6.1,6.3 --target gfx1151 --driver 6.11,6.18.3,6.18.4"));
    assert_eq!(cells.len(), 6);
    assert_eq!(refused(&cells), ["6.1 gfx1151 6.18.4", "6.3 gfx1151 6.18.4"]);

    let id = "rocm-6.3_llvm-19_gfx1151_linux-6.18.4_saxpy";
    let cell = cells.iter().find(|cell| cell["id"] == id).unwrap();
    assert_verdict(cell, "fail load 0x1008");
    let evidence = cell["cause"]["evidence"].to_string();
    assert_contains(&evidence, "save area has 0x2a9000 bytes, and must have at least 0x3a9000");
    assert_contains(&evidence, "passes with driver 6.11, 6.18.3");

    let explain = format!("explain --format json reports/latest/cells/{id}/log.txt");
    let cause = &project.rocmatrix(&explain).expect(0).json()["causes"][0];
    assert_eq!([&cause["id"], &cause["shown"]], [&json!("driver-refuses-queue"), &json!(true)]);
    assert_contains(&project.read("reports/latest/index.html"), "Linux 6.18.4");
}

#[test]
fn a_refusal_beneath_hip_is_not_a_lack_of_memory() {
    let flags = "--rocm 6.3 --target gfx1151 --loader hip --driver 6.18.3,6.18.4";
    assert_eq!(refused(&Project::new().run(&format!("{SAXPY} {flags}"))), ["6.3 gfx1151 6.18.4"]);
}

#[test]
fn other_chips_get_their_queues_except_gfx8_from_the_first_checks() {
    let targets = "gfx802,gfx803,gfx900,gfx90a,gfx942,gfx1012,gfx1030,gfx1100,gfx1102,gfx1201";
    let flags = format!("{SAXPY} --rocm 6.3 --target {targets} --driver 6.12,6.12.21,7.2");
    let cells = Project::new().run(&flags);
    assert_eq!(cells.len(), 30);
    assert_eq!(refused(&cells), ["6.3 gfx802 6.12", "6.3 gfx803 6.12"]);
}

#[test]
fn only_a_linux_that_has_them_states_the_sizes() {
    let script = "echo $1 $(grep -h -e cwsr_size -e ctl_stack_size \
                  /sys/class/kfd/kfd/topology/nodes/1/properties) >> seen";
    let project = Project::with_script("driver", script);
    project.run("--target gfx1151 --driver none,6.18.3,6.18.4 --jobs 1");
    assert_eq!(
        project.read("seen"),
        "none\n6.18.3\n6.18.4 cwsr_size 3837952 ctl_stack_size 4096\n"
    );
}

#[test]
fn ranges_pick_the_versions_at_which_the_rules_change() {
    let project = Project::with_matrix(
        r#"
        [matrix]
        rocm = "6.3"
        llvm = "19"
        target = "gfx1151"
        kernel = "saxpy"
        driver = ["none", 6.10, "Linux 6.17.2", ">=6.18 <7"]
        [[exclude]]
        driver = ">=6.18.4"
        reason = "it refuses the queue"
        "#,
    );
    let plan = project.rocmatrix("plan --format json").expect(0).json();
    let cells = plan["cells"].as_array().unwrap();
    let listed = cells.iter().map(|cell| json!([cell["driver"], cell["excluded"].is_string()]));
    assert_eq!(
        listed.collect::<Value>(),
        json!([
            [null, false],
            ["6.10", false],
            ["6.17.2", false],
            ["6.18", false],
            ["6.18.3", false],
            ["6.18.4", true],
            ["6.19", true]
        ])
    );
    assert_eq!(cells[0]["id"], "rocm-6.3_llvm-19_gfx1151_saxpy");
}

#[test]
fn what_is_no_linux_version_is_refused() {
    for name in ["6", "6.12.x", "6.8.0-45-generic", "6.1.2.3", "6.8@debian", "latest", "6.+8"] {
        let output = Project::new().rocmatrix(&format!("plan --driver {name}")).expect(2);
        assert_contains(&output.stderr, "is no Linux version");
    }
}

#[test]
fn a_status_alone_leaves_a_refusal_only_possible() {
    let causes = |log: &str| {
        let project = Project::new();
        project.write("log", log);
        let explanation = project.rocmatrix("explain --format json log").expect(0).json();
        let causes = explanation["causes"].as_array().unwrap().iter();
        causes.map(|cause| json!([cause["id"], cause["shown"]])).collect::<Value>()
    };
    assert_eq!(
        causes("hsa_queue_create: HSA_STATUS_ERROR_OUT_OF_RESOURCES"),
        json!([["out-of-resources", false], ["driver-refuses-queue", false]])
    );
    assert_eq!(
        causes("hsa_amd_memory_pool_allocate: HSA_STATUS_ERROR_OUT_OF_RESOURCES"),
        json!([["out-of-resources", true]])
    );
}
