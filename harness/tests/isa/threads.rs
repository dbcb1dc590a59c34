//! Workgroups on several threads.

use super::{assert_all_pass, project};
use crate::support::{Project, assert_contains, assert_verdict};

/// 64 workgroups of 64 work-items, with four words that end as `expected`.
fn on_threads(threads: &str, expected: &str, body: &str) -> Project {
    let project = project(&format!(
        "source = 'test.hip'\nentry = 'test'\ngrid = [4096]\nworkgroup = [64]\n\
         env = {{ ROCMATRIX_VGPU_THREADS = '{threads}' }}\n\
         args = [{{ buffer = 'u32', len = 4, expect = {expected} }}]"
    ));
    project.write(
        "test.hip",
        format!(
            r#"extern "C" __global__ void test(unsigned *out) {{
                 unsigned group = __builtin_amdgcn_workgroup_id_x(), item = __builtin_amdgcn_workitem_id_x();
                 {body}
               }}"#
        ),
    );
    project
}

#[test]
fn atomics_and_locks_hold_across_threads() {
    let body = "for (int round = 0; round < 100; round++) {
                  __atomic_fetch_add(&out[0], item % 2, __ATOMIC_RELAXED);
                  if (item == 0) {
                    while (__atomic_exchange_n(&out[1], 1, __ATOMIC_ACQUIRE)) {}
                    out[2]++;
                    __atomic_store_n(&out[1], 0, __ATOMIC_RELEASE);
                  }
                }";
    assert_all_pass(&on_threads("4", "[204800, 0, 6400, 0]", body).run("--target gfx90a,gfx1100"));
}

/// Each thread has a clock of its own, which counts its instructions from 0. So a workgroup finds
/// a low time only if it is its thread's first.
#[test]
fn a_dispatch_takes_as_many_threads_as_it_is_told() {
    let body = "if (__builtin_amdgcn_s_memtime() < 500 && item == 0) __atomic_fetch_add(out, 1, __ATOMIC_RELAXED);
                for (volatile int round = 0; round < 200; round++) {}";
    for threads in ["1", "3"] {
        assert_all_pass(&on_threads(threads, &format!("[{threads}, 0, 0, 0]"), body).run(""));
    }
    let cell = on_threads("many", "'0'", body).run_one("");
    assert_contains(&cell["message"].to_string(), "THREADS=many, which must be a number");
}

#[test]
fn a_fault_on_one_thread_stops_the_others() {
    let body = "if (group == 1) out[1ul << 40] = 1;
                while (!__atomic_load_n(out, __ATOMIC_RELAXED)) {}";
    assert_verdict(&on_threads("3", "'0'", body).run_one(""), "fail dispatch 0x29");
}

#[test]
fn the_cells_that_are_left_share_the_jobs() {
    let project = project("run = ['sh', '-c', 'echo $ROCMATRIX_VGPU_CPUS > {{ target }}']");
    let share = |target| project.read(target).trim().parse::<usize>().unwrap();
    project.run("--jobs 6");
    assert_eq!(share("gfx90a"), 6);
    project.run("--jobs 6 --target gfx900,gfx906,gfx908");
    // A cell that starts after another has ended gets more.
    assert_eq!(["gfx900", "gfx906", "gfx908"].map(share).into_iter().min(), Some(2));
}
