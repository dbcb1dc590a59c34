//! Real files to inspect and to break, built once by the real tools.

use std::fs;
use std::sync::LazyLock;

use crate::support::Project;

pub const ABI_VERSION: usize = 8;
pub const MACHINE: usize = 48;
pub const PROGRAM_HEADER_COUNT: usize = 56;

const SOURCE: &str = "
__kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void scale(__global float *x, char c, int4 v, __local int *shared) { x[0] = c + v.x + shared[0]; }";

const MATRIX: &str = r#"
[matrix]
rocm = ["6.3"]
target = ["gfx900"]
kernel = ["scale"]

[kernel.scale]
source = "scale.cl"

[kernel.parts]
compile = ["sh", "parts.sh", "{{ llvm_path }}/bin", "{{ output }}"]
engine = "host"
"#;

const PARTS: &str = r#"set -e
clang="$1/clang-19 --target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -O2 -c"
$clang scale.cl -o relocatable.o
$clang scale.cl -emit-llvm -o scale.bc
echo 'int helper(void); __kernel void k(__global int *x) { *x = helper(); }' > needy.cl
$clang -fvisibility=default needy.cl -o needy.o
$1/ld.lld -shared needy.o -o needy.hsaco
echo '__asm__(".globl unused");' > unused.cl
$clang unused.cl -o unused.o
$1/ld.lld -shared relocatable.o unused.o -o leftover.hsaco
$1/ld.lld -shared -s relocatable.o -o stripped.hsaco
$1/ld.lld -shared relocatable.o -o "$2"
"#;

pub struct Objects {
    /// The kernel `scale` for gfx900, as code object versions 2 to 6.
    pub by_version: [Vec<u8>; 5],
    pub relocatable: Vec<u8>,
    pub stripped: Vec<u8>,
    /// It calls `helper`, which nothing defines.
    pub needy: Vec<u8>,
    pub needy_relocatable: Vec<u8>,
    /// It has the undefined symbol `unused`, which no code refers to.
    pub leftover: Vec<u8>,
    pub bitcode: Vec<u8>,
}

pub static OBJECTS: LazyLock<Objects> = LazyLock::new(|| {
    let project = Project::with_matrix(MATRIX);
    project.write("scale.cl", SOURCE).write("parts.sh", PARTS);
    let by_version = [(12, 2), (12, 3), (15, 4), (19, 5), (22, 6)]
        .map(|(llvm, version)| built(&project, &format!("--llvm {llvm} --code-object {version}")));
    built(&project, "--llvm 19 --kernel parts");
    let read = |name| fs::read(project.path(name)).unwrap();
    Objects {
        by_version,
        relocatable: read("relocatable.o"),
        stripped: read("stripped.hsaco"),
        needy: read("needy.hsaco"),
        needy_relocatable: read("needy.o"),
        leftover: read("leftover.hsaco"),
        bitcode: read("scale.bc"),
    }
});

impl Objects {
    pub fn version(&self, version: usize) -> &[u8] {
        &self.by_version[version - 2]
    }
}

/// Builds one cell, and gives its object.
pub fn built(project: &Project, args: &str) -> Vec<u8> {
    project.rocmatrix(&format!("run --device none {args}")).expect(0);
    let cell = &project.cells()[0];
    assert_eq!(cell["outcome"], "partial", "{cell:#}");
    let file = cell["object"]["file"].as_str().unwrap();
    fs::read(project.path("reports/latest").join(file)).unwrap()
}

pub fn patched(object: &[u8], patches: &[(usize, u8)]) -> Vec<u8> {
    let mut object = object.to_vec();
    patches.iter().for_each(|(offset, byte)| object[*offset] = *byte);
    object
}

pub fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    const HEADER_SIZE: usize = 512;
    let mut header =
        [b"__CLANG_OFFLOAD_BUNDLE__".as_slice(), &entries.len().to_le_bytes()].concat();
    let mut content = Vec::new();
    for (target, bytes) in entries {
        let id = format!("hipv4-amdgcn-amd-amdhsa--{target}");
        header.extend(
            [HEADER_SIZE + content.len(), bytes.len(), id.len()].map(usize::to_le_bytes).concat(),
        );
        header.extend(id.bytes());
        content.extend(*bytes);
    }
    header.resize(HEADER_SIZE, 0);
    [header, content].concat()
}

/// Compresses a bundle with zstd, and gives it a version 3 header.
pub fn compressed(bundle: &[u8]) -> Vec<u8> {
    let packed = zstd::encode_all(bundle, 1).unwrap();
    let sizes_and_hash = [32 + packed.len(), bundle.len(), 0].map(usize::to_le_bytes).concat();
    [b"CCOB\x03\0\x01\0".as_slice(), &sizes_and_hash, &packed].concat()
}

/// An object file for the host, with these sections.
pub fn host_file(sections: &[(&str, &[u8])]) -> Vec<u8> {
    let project = Project::new();
    let mut assembly = String::new();
    for (index, (name, bytes)) in sections.iter().enumerate() {
        project.write(&index.to_string(), bytes);
        assembly += &format!(".section \"{name}\"\n.incbin \"{index}\"\n");
    }
    project.write("host.s", assembly).cc(&["-c", "host.s"]);
    fs::read(project.path("host.o")).unwrap()
}
