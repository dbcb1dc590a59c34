//! `init`.

use super::{cells, values};
use crate::support::{Project, assert_contains};

#[test]
fn its_matrix_plans_without_a_warning() {
    let project = Project::new();
    project.rocmatrix("init demo").expect(0);
    assert_eq!(project.rocmatrix("plan --matrix demo").expect(0).stderr, "");
    assert_eq!(values(&cells(&project, "--matrix demo --profile nightly"), "kernel"), ["twice"]);
}

#[test]
fn it_writes_nothing_if_either_file_is_there() {
    for name in ["matrix.toml", "twice.cl"] {
        let project = Project::new();
        project.write(name, "mine");
        assert_contains(&project.rocmatrix("init").expect(2).stderr, name);
        assert_eq!(project.read(name), "mine");
        assert_eq!(project.path("").read_dir().unwrap().count(), 1);
    }
}
