//! Containerfiles, and releases that need an engine, on a machine that has none.

use std::fs;

use super::mirror::MATRIX;
use crate::support::{Project, assert_contains};

/// Each tag with its Containerfile.
fn rendered(project: &Project, args: &str) -> Vec<(String, String)> {
    let listing = project.rocmatrix(&format!("fetch --containerfiles images {args}")).expect(0);
    let read = |line: &str| {
        let (tag, dir) = line.split_once('\t').unwrap();
        (tag.to_owned(), project.read(&format!("{dir}/Containerfile")))
    };
    listing.stdout.lines().map(read).collect()
}

fn with_tables(tables: &str) -> Project {
    let project = Project::with_matrix(&format!("{MATRIX}{tables}"));
    project.write("built.hsaco", "");
    project
}

#[test]
fn the_rocm4_profile_plans_16_pairs_and_renders_their_images() {
    let project = Project::new();
    let plan = project.rocmatrix("plan --profile rocm4 --format json").expect(0).json();
    assert_eq!(plan["cells"].as_array().unwrap().len(), 16);

    let images = rendered(&project, "--profile rocm4");
    let expected = [
        ("rocm-4.0-amd", "/rocm/apt/4.0.1 xenial main"),
        ("rocm-4.1-amd", "/rocm/apt/4.1.1 xenial main"),
        ("rocm-4.2-amd", "/rocm/apt/4.2 ubuntu main"),
        ("rocm-4.3-amd", "hip-rocclr"),
        ("rocm-4.3-amd", "has never been built"),
        ("llvm-9-debian", "clang-9 llvm-9 lld-9"),
        ("llvm-10-ubuntu", "lld-10"),
        ("llvm-11-debian", "FROM docker.io/library/debian:bullseye"),
    ];
    for (name, text) in expected {
        let has_it = |(tag, file): &(String, String)| tag.contains(name) && file.contains(text);
        assert!(images.iter().any(has_it), "{name} lacks {text}: {images:#?}");
    }
    assert_eq!(fs::read_dir(project.path("images")).unwrap().count(), images.len());
}

#[test]
fn recipes_name_the_libraries_that_amds_packages_do_not_declare() {
    for (rocm, library) in
        [("3.7", "libtinfo5"), ("4.3", "libtinfo5"), ("4.5", "libnuma1"), ("5.4", "libelf1")]
    {
        let args = format!("--rocm {rocm}@amd --llvm 19 --target gfx900 --loader hip");
        let images = rendered(&Project::new(), &args);
        assert!(images.iter().any(|(_, file)| file.contains(library)), "{rocm}: {images:#?}");
    }
}

#[test]
fn a_release_that_needs_an_engine_is_an_error_without_one() {
    let project = Project::new();
    let args = "--rocm 4.0,6.3 --llvm 19 --target gfx900 --kernel saxpy";
    project.rocmatrix(&format!("run --device virtual {args}")).expect(3);
    let cells = project.cells();
    assert_eq!([&cells[0]["outcome"], &cells[1]["outcome"]], ["error", "pass"]);
    assert_contains(cells[0]["message"].as_str().unwrap(), "needs a container engine");
}

#[test]
fn mirrors_replace_the_longest_start_of_images_repositories_and_keys() {
    let project = with_tables(
        r#"[settings.mirrors]
        "docker.io" = "cache.example/hub"
        "docker.io/library" = "cache.example/official"
        "https://repo.radeon.com" = "http://cache.example/amd""#,
    );
    let (_, file) = rendered(&project, "--rocm 4.2").remove(0);
    assert_contains(&file, "FROM cache.example/official/ubuntu:20.04\n");
    assert_contains(&file, "ADD http://cache.example/amd/rocm/rocm.gpg.key ");
    assert_contains(&file, " http://cache.example/amd/rocm/apt/4.2 ubuntu main");
}

#[test]
fn the_tag_follows_the_content_including_the_key() {
    let project = with_tables(
        r#"[rocm.site.apt]
        base = "debian:trixie"
        repository = "http://apt.example"
        suite = "stable"
        key = "site.asc"
        packages = ["hsa-rocr"]"#,
    );
    let tag = |key: &str| rendered(project.write("site.asc", key), "--rocm site").remove(0).0;
    assert_eq!(tag("one"), tag("one"));
    assert_ne!(tag("one"), tag("two"));
}

#[test]
fn text_that_would_become_an_instruction_is_refused() {
    let cases = [
        r#"[rocm.x]
        apt = { base = "debian\nRUN touch /x", packages = ["a"] }"#,
        r#"[rocm.x]
        apt = { base = "debian", packages = ["a; touch /x"] }"#,
        r#"[rocm.x]
        apt = { base = "debian", packages = ["--allow-unauthenticated"] }"#,
        r#"[rocm.x]
        apt = { base = "debian", packages = ["a"], suite = "$(id)" }"#,
        r#"[rocm.x]
        image = "--privileged""#,
        r#"[settings]
        base_image = "debian AS x""#,
    ];
    for tables in cases {
        let project = with_tables(tables);
        let refusal = project.rocmatrix("fetch --containerfiles images").expect(2);
        assert_contains(&refusal.stderr, "\" is not a");
        assert!(!project.path("images").exists());
    }
}

#[test]
fn what_the_shell_would_expand_is_quoted() {
    let project = with_tables("[rocm.x]\napt = { base = 'debian', packages = ['hsa-rocr=1.*'] }");
    assert_contains(&rendered(&project, "--rocm x")[0].1, " 'hsa-rocr=1.*';");
}

#[test]
fn a_release_has_one_source_and_only_an_image_takes_a_path_too() {
    let apt = "apt = { base = 'debian', packages = ['a'] }";
    let cases = [
        (String::new(), "exactly one of `conda`, `path`, `image`, `apt`, `wheel` and `tarball`"),
        ("conda = '6.3'\npath = 'a'".into(), "`conda` and `path` do not go together"),
        ("conda = '6.3'\nimage = 'a'".into(), "`conda` and `image` do not go together"),
        (format!("path = 'a'\n{apt}"), "`path` and `apt` do not go together"),
        (format!("image = 'a'\n{apt}"), "`image` and `apt` do not go together"),
    ];
    for (keys, refusal) in cases {
        let project = with_tables(&format!("[rocm.x]\n{keys}"));
        assert_contains(&project.rocmatrix("plan").expect(2).stderr, refusal);
    }
    let project = with_tables("[rocm.x]\npath = '/opt/a'\nimage = 'a'");
    let plan = project.rocmatrix("plan --rocm x --format json").expect(0).json();
    assert_eq!(plan["releases"][0]["packager"], "image");
}

#[test]
fn a_repository_without_its_key_is_refused() {
    let apt = "base = 'debian', packages = ['a'], repository = 'http://a.example', suite = 's'";
    let project = with_tables(&format!("[rocm.x]\napt = {{ {apt} }}"));
    assert_contains(&project.rocmatrix("plan").expect(2).stderr, "the `key` it is signed with");
}
