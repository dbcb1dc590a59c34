//! The virtual GPU's checks: what they must catch, and what they must let through.

mod bounds;
mod compiler_bugs;
mod mutants;
mod nops;
mod races;
mod waits;

use itertools::Itertools;
use serde_json::Value;

use crate::support::Project;

/// A target, a kernel's body, and the start of what [`judgement`] must say of it.
type Case<'a> = (&'a str, &'a str, &'a str);

/// Such as `pass`, `pass, warning: data-race: ...` or `fail, missing-wait: ...`.
fn judgement(cell: &Value) -> String {
    let outcome = cell["outcome"].as_str().unwrap();
    let Some(finding) = cell["findings"].get(0) else {
        return format!("{outcome}. {}", cell["message"].as_str().unwrap_or_default());
    };
    let [check, message] = ["check", "message"].map(|field| finding[field].as_str().unwrap());
    let level = if finding["is_warning"] == true { "warning: " } else { "" };
    format!("{outcome}, {level}{check}: {message}")
}

/// Each body is OpenCL C for two waves of 64, in which `i` is the work-item. `in` and `out` have 128
/// words, and `lds` too. Nothing compares `out`, so only a check can fail the kernel.
#[track_caller]
fn check_sources(cases: &[Case]) {
    let project = Project::new();
    let mut matrix = String::from("[matrix]\nrocm = '6.3'\nllvm = '19'\n");
    let (first_target, ..) = cases[0];
    matrix += &format!("target = '{first_target}'\nkernel = 'case0'\n");
    for (number, (target, body, _)) in cases.iter().enumerate() {
        matrix += &format!(
            "[[include]]\ntarget = '{target}'\nkernel = 'case{number}'
            [kernel.case{number}]\nsource = 'case{number}.cl'\ngrid = [128]\nworkgroup = [128]
            args = [
              {{ buffer = 'u32', len = 128, expect = 'i' }},
              {{ buffer = 'u32', len = 128, data = 'i + 1' }},
              {{ buffer = 'u32', len = 128 }},
            ]\n"
        );
        let source = format!(
            r#"#define BARRIER() __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
                 __builtin_amdgcn_s_barrier(); __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")
            kernel void test(global uint *ids, volatile global uint *in, volatile global uint *out) {{
              volatile local uint lds[128];
              int i = __builtin_amdgcn_workitem_id_x();
              {body}
              ids[i] = i;
            }}"#
        );
        project.write(&format!("case{number}.cl"), source);
    }
    project.write("matrix.toml", matrix);
    let cells = project.run("");
    assert_eq!(cells.len(), cases.len());
    let mut wrong = cells.iter().zip(cases).filter_map(|(cell, (target, body, expected))| {
        let found = judgement(cell);
        (!found.starts_with(expected)).then(|| format!("{target}: {body}\n  gave {found}"))
    });
    let wrong = wrong.join("\n");
    assert!(wrong.is_empty(), "{wrong}");
}

/// Each body is assembly, in which `%0` is the result, `%1` points to the lane's input, `%2` to all
/// the input, and `%3` to the lane's word of LDS. It may use `vcc`, `s20` to `s23` and `v20` to `v39`.
#[track_caller]
fn check_assembly(cases: &[Case]) {
    let scalars = (20..24).map(|number| format!(r#""s{number}""#));
    let clobbered = scalars.chain((20..40).map(|number| format!(r#""v{number}""#))).join(", ");
    let in_c = |assembly: &str| {
        format!(
            r#"uint result = 0;
            __asm__ volatile("{}" : "+&v"(result) : "v"(in + i), "s"(in), "v"(lds + i)
                             : "vcc", "memory", {clobbered});
            out[i] = result;"#,
            assembly.replace("; ", "\\n")
        )
    };
    let bodies = cases.iter().map(|(_, assembly, _)| in_c(assembly)).collect_vec();
    let cases = cases.iter().zip(&bodies).map(|(case, body)| (case.0, body.as_str(), case.2));
    check_sources(&cases.collect_vec());
}
