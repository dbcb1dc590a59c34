//! How waves start and take turns.

use super::{assert_all_pass, project};
use crate::support::Project;

const SCALED: &str = "
    source = 'test.cl'
    entry = 'test'
    grid = [200]
    workgroup = [100]
    args = [{ buffer = 'u32', len = 200, expect = '7 * i' }, { scalar = 'u32', value = 7 }]";

fn scaled(body: &str) -> Project {
    let project = project(SCALED);
    project.write(
        "test.cl",
        format!(
            "__kernel void test(volatile __global unsigned *out, unsigned factor) {{
               unsigned i = __builtin_amdgcn_workgroup_id_x() * 100 + __builtin_amdgcn_workitem_id_x();
               {body}
             }}"
        ),
    );
    project
}

#[test]
fn every_code_object_version_finds_its_arguments_and_its_scratch() {
    let project = scaled("volatile unsigned kept = factor; out[i] = kept * i;");
    assert_all_pass(&project.run("--llvm 12 --target gfx803,gfx906 --code-object 2,3"));
    assert_all_pass(&project.run("--target gfx1010 --code-object 4,5,6"));
}

#[test]
fn arguments_are_preloaded() {
    let project = project(&SCALED.replace("test.cl", "test.ll"));
    project.write(
        "test.ll",
        "target triple = \"amdgcn-amd-amdhsa\"
         define amdgpu_kernel void @test(ptr addrspace(1) inreg %out, i32 inreg %factor) {
           %group = call i32 @llvm.amdgcn.workgroup.id.x()
           %item = call i32 @llvm.amdgcn.workitem.id.x()
           %first = mul i32 %group, 100
           %i = add i32 %first, %item
           %value = mul i32 %i, %factor
           %at = getelementptr i32, ptr addrspace(1) %out, i32 %i
           store i32 %value, ptr addrspace(1) %at
           ret void
         }",
    );
    assert_all_pass(&project.run("--llvm 19,22 --target gfx942"));
}

#[test]
fn a_wave_may_wait_for_a_later_wave_or_workgroup() {
    let body = "if (i == 0) while (out[99] == 0 || out[199] == 0) {}
                out[i] = factor * i;";
    assert_all_pass(&scaled(body).run("--target gfx90a,gfx1201"));
}
