//! Damage to the store is mended, or is an `error`, but is never a verdict.
//!
//! `ROCMATRIX_TEST_SEEDS=N` tries N seeds in place of one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use itertools::Itertools;
use regex::Regex;
use walkdir::WalkDir;

use crate::support::{Output, Project, assert_contains, assert_verdict};

const RUN: &str = "run --device virtual --rocm 6.3 --llvm 19 --target gfx90a --kernel math";

/// Each kind of file, by its path in the store.
const KINDS: [&str; 12] = [
    r"^releases/rocm-.*/libhsa-runtime64\.so",
    r"^releases/rocm-.*/lib(drm|elf|numa)[^/]*\.so",
    r"^releases/llvm-.*/(libLLVM|libclang-cpp)\.so",
    r"^releases/llvm-.*/bin/(llc|opt|lld|llvm-link|clang)(-19)?$",
    r"^releases/llvm-.*/opencl-c-base\.h$",
    r"^releases/.*(digests\.json|conda-meta/.*)$",
    r"^device-libs/.*/(ocml|oclc_wavefrontsize64_on)\.bc$",
    r"^unpacked/guest-",
    r"^unpacked/machine-",
    r"^unpacked/kernels-.*/(math/.*|ids\.h)$",
    r"^builds/.*/[0-9a-f]{64}$",
    r"^builds/.*/record\.json$",
];

struct Store {
    project: Project,
}

impl Store {
    fn filled() -> Self {
        let store = Self { project: Project::new() };
        store.assert_that_a_run_passes("");
        store
    }

    fn rocmatrix(&self, args: &str) -> Output {
        Output::of(self.project.command(args).env("ROCMATRIX_HOME", self.project.path("store")))
    }

    #[track_caller]
    fn assert_that_a_run_passes(&self, flags: &str) {
        self.rocmatrix(&format!("{RUN} {flags}")).expect(0);
        assert_verdict(&self.project.cells()[0], "pass shutdown");
    }

    fn files(&self, pattern: &str) -> Vec<PathBuf> {
        let (root, pattern) = (self.project.path("store"), Regex::new(pattern).unwrap());
        let all = WalkDir::new(&root).sort_by_file_name().into_iter().map(Result::unwrap);
        let files = all.filter(|it| it.file_type().is_file()).map(|it| it.into_path());
        let is_wanted =
            |file: &PathBuf| pattern.is_match(file.strip_prefix(&root).unwrap().to_str().unwrap());
        let files = files.filter(is_wanted).collect_vec();
        assert!(!files.is_empty(), "the store has no {pattern}");
        files
    }
}

/// The file is replaced, so that the package that shares it stays whole and is not downloaded again.
fn damage(file: &Path, choice: u64) {
    let (mut bytes, permissions) =
        (fs::read(file).unwrap(), file.metadata().unwrap().permissions());
    let half = bytes.len() / 2;
    fs::remove_file(file).unwrap();
    match choice % 4 {
        0 => return,
        1 => bytes.truncate(half),
        2 => bytes.fill(0),
        _ => bytes[half..].fill(0),
    }
    fs::write(file, bytes).unwrap();
    fs::set_permissions(file, permissions).unwrap();
}

#[test]
#[ignore = "downloads 160 MB into a store of its own"]
fn whatever_is_cut_zeroed_or_removed_is_replaced() {
    let store = Store::filled();
    let seeds = env::var("ROCMATRIX_TEST_SEEDS").map_or(1, |count| count.parse().unwrap());
    for (seed, kind) in (0..seeds).cartesian_product(KINDS) {
        let mut hasher = DefaultHasher::new();
        (seed, kind).hash(&mut hasher);
        let (choice, files) = (hasher.finish(), store.files(kind));
        let file = &files[(choice >> 8) as usize % files.len()];
        println!("seed {seed}: damage {} to {}", choice % 4, file.display());
        damage(file, choice);
        // A cached build would hide the damage to its tools.
        if !kind.starts_with("^builds") {
            fs::remove_dir_all(store.project.path("store/builds")).unwrap();
        }
        store.assert_that_a_run_passes("--offline");
        store.assert_that_a_run_passes("--offline");
        // What the cell does not read stays damaged, and the next round may need the file.
        if !file.exists() || kind.contains("digests") {
            store.rocmatrix("cache verify --remove").expect(0);
            store.assert_that_a_run_passes("--offline");
        }
    }

    // This damages the package too, so only a download can mend it.
    let runtime = &store.files(KINDS[0])[0];
    fs::File::options().write(true).open(runtime).unwrap().set_len(1000).unwrap();
    assert_contains(&store.rocmatrix("cache verify").expect(3).stdout, "libhsa-runtime64.so");
    store.rocmatrix(&format!("{RUN} --offline")).expect(3);
    assert_eq!(store.project.cells()[0]["outcome"], "error");
    store.assert_that_a_run_passes("");
    store.rocmatrix("cache verify --remove").expect(0);
    assert_contains(&store.rocmatrix("cache verify").expect(0).stdout, " 0 damaged");
}
