//! Bugs of real releases of LLVM, each from a public report. docs/checks.md lists them.

use serde_json::Value;

use super::judgement;
use crate::support::{Project, assert_contains};

fn run(case: &str, flags: &str) -> Vec<Value> {
    Project::copy_of(&format!("harness/tests/isa/checks/cases/{case}")).run(flags)
}

#[test]
fn llvm_17_to_21_leave_a_flat_address_below_the_aperture_of_lds() {
    for cell in run("flat-aperture", "--llvm 17,21,22") {
        let expected = if cell["llvm"] == "22" { "pass." } else { "picks the aperture by its" };
        assert_contains(&judgement(&cell), expected);
    }
}

#[test]
fn llvm_18_drops_the_wait_before_a_barrier_at_the_head_of_a_loop() {
    for cell in run("dropped-waitcnt", "") {
        let expected = if cell["llvm"] == "17" { "pass." } else { "fail, missing-wait" };
        assert_contains(&judgement(&cell), expected);
    }
}

#[test]
fn llvm_overwrites_the_data_of_a_wide_buffer_store_too_soon() {
    for cell in run("dropped-nop", "") {
        assert_contains(&judgement(&cell), "pass, warning: missing-nop");
    }
}
