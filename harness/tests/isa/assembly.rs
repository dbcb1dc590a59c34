//! A kernel made of short pieces of assembly, each with a formula for what it computes.

use itertools::Itertools;
use serde_json::Value;

use super::project;
use crate::support::Project;

/// Assembly that computes `%0`, which starts as 1000, from the work-item's id in `%1`; and a
/// formula for the result.
pub type Case<'a> = (&'a str, &'a str);

pub fn run(target: &str, cases: &[Case]) -> Value {
    assembled("", cases).run_one(&format!("--target {target}"))
}

/// The assembly may use `vcc`, `m0`, `s20` to `s23`, `v20` to `v23`, and 1 KiB of LDS from 0.
/// `%2` points to words that hold 1 to 64.
pub fn assembled(more_keys: &str, cases: &[Case]) -> Project {
    let args = cases
        .iter()
        .map(|(_, formula)| format!("{{ buffer = 'u32', len = 64, expect = '{formula}' }}"));
    let project = project(&format!(
        "source = 'test.cl'\nentry = 'test'\ngrid = [64]\nworkgroup = [64]\n\
         dynamic_lds = 1024\nargs = [{}, {{ buffer = 'u32', len = 64, data = 'i + 1' }}]\n{more_keys}",
        args.format(", ")
    ));
    let clobbered = ["vcc", "s20", "s21", "s22", "s23", "v20", "v21", "v22", "v23"];
    let clobbered = clobbered.map(|register| format!("{register:?}")).join(", ");
    let parameters = (0..cases.len()).map(|n| format!("__global unsigned *out{n}")).join(", ");
    let statements = cases.iter().enumerate().map(|(n, (assembly, _))| {
        let accumulators = if assembly.contains("accvgpr") { r#", "a0", "a1""# } else { "" };
        let assembly = assembly.replace("; ", "\\n");
        format!(
            r#"result = 1000;
               __asm__ volatile("{assembly}" : "+&v"(result) : "v"(i), "s"(address) : {clobbered}{accumulators});
               out{n}[i] = result;"#
        )
    });
    let body = statements.format("\n");
    project.write(
        "test.cl",
        // LLVM 22 also compiles the kernel as a function, whose arguments are in VGPRs.
        format!(
            "#define UNIFORM(word) (unsigned long)(unsigned)__builtin_amdgcn_readfirstlane(word)
             __kernel void test({parameters}, __global unsigned *words) {{
               unsigned result, i = __builtin_amdgcn_workitem_id_x();
               unsigned long address = UNIFORM((unsigned long)words >> 32) << 32 | UNIFORM((unsigned long)words);
               {body}
             }}"
        ),
    );
    project
}
