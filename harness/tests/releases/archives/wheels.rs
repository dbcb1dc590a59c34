//! `wheel = "…"`.

use super::{RUNTIME, Site, sha256, wheel, zip};
use crate::support::{Output, assert_contains};

fn publish(site: &Site, version: &str, platform: &str, attributes: &str) {
    let content = wheel(version.split('a').next().unwrap());
    let attributes = format!("#sha256={}\" {attributes}", sha256(&content));
    site.publish(
        "simple",
        &format!("my_app-{version}-py3-none-{platform}.whl"),
        &content,
        &attributes,
    );
}

#[test]
fn a_requirement_takes_the_wheel_that_pip_would() {
    let site = Site::new("");
    publish(&site, "7.9.0", "linux_x86_64", "");
    publish(&site, "10.2.0", "manylinux_2_17_x86_64.manylinux2014_x86_64", "");
    publish(&site, "10.2.1", "linux_x86_64", "data-yanked");
    publish(&site, "10.3.0a1", "linux_x86_64", "data-requires-python=\"&gt;=3.9\"");
    for platform in ["win_amd64", "manylinux_2_28_aarch64", "musllinux_1_2_x86_64"] {
        publish(&site, "11.0.0", platform, "");
    }
    for (requirement, version) in [
        ("My.App", "10.2.0"),
        ("my-app >=7, <10", "7.9.0"),
        ("my_app==10.2.1", "10.2.1"),
        ("my-app>=10.2.0a0", "10.3.0"),
        ("my-app>10.2.1", "10.3.0"),
    ] {
        site.define(&format!("wheel = '{requirement}'"));
        assert_eq!(site.fetch(""), format!("{version} (wheel)"), "{requirement}");
    }
    site.define("wheel = 'my-app==11.0.0'");
    let stderr = site.rocmatrix("fetch").expect(3).stderr;
    assert_contains(
        &stderr,
        "has no my-app==11.0.0 for Linux on x86-64; its newest are 7.9.0, 10.2.0",
    );
}

#[test]
fn a_pinned_wheel_stays_until_an_update() {
    let site = Site::new("wheel = 'my-app'");
    publish(&site, "10.1.0", "any", "");
    site.fetch("");
    publish(&site, "10.2.0", "any", "");
    site.empty_the_store();
    assert_eq!(site.fetch("--locked"), "10.1.0 (wheel)");
    site.server.take_downloads();
    assert_eq!(site.fetch(""), "10.1.0 (wheel)");
    assert_eq!(site.server.take_downloads(), [""; 0]);
    assert_eq!(site.fetch("--update"), "10.2.0 (wheel)");
    assert_eq!(site.fetch("--locked --offline"), "10.2.0 (wheel)");
}

#[test]
fn a_wheel_that_is_not_the_one_its_index_states_is_refused() {
    let site = Site::new("wheel = 'my-app'");
    publish(&site, "10.1.0", "any", "");
    site.project.write("simple/my_app-10.1.0-py3-none-any.whl", wheel("6.6.6"));
    assert_contains(&site.rocmatrix("fetch").expect(3).stderr, "and its index says");
    site.assert_nothing_is_stored();
}

#[test]
fn a_list_of_wheels_and_files_is_one_release() {
    let site =
        Site::new("wheel = ['runtime', 'about-1-py3-none-any.whl']\nindex = 'http://SERVER/own'");
    let runtime = zip(&[(format!("runtime-1.data/platlib/rocm/{RUNTIME}"), "")]);
    site.publish("own", "runtime-1-py3-none-any.whl", &runtime, "\"");
    site.project.write("about-1-py3-none-any.whl", zip(&[("rocm/.info/version", "7.14.0")]));
    assert_eq!(site.fetch(""), "7.14.0 (wheel)");
    assert_eq!(site.fetch("--locked --offline"), "7.14.0 (wheel)");
}

#[test]
fn the_index_is_the_one_in_pips_configuration() {
    let site = Site::new("wheel = 'my-app'");
    publish(&site, "10.1.0", "any", "");
    let server = &site.server.address;
    let config =
        format!("[global]\nindex-url = {server}/none\n[install]\nindex-url: {server}/simple\n");
    site.project.write("pip.conf", config);
    let mut fetch = site.command("fetch");
    fetch.env_remove("PIP_INDEX_URL").env("PIP_CONFIG_FILE", site.project.path("pip.conf"));
    assert_eq!(Output::of(&mut fetch).expect(0).stdout, "ROCm next: 10.1.0 (wheel)\n");
}

#[test]
fn a_password_or_a_token_is_never_shown_or_stored() {
    let site = Site::new("");
    publish(&site, "10.1.0", "any", "");
    for (table, code) in [
        ("wheel = 'my-app'\nindex = 'http://me:hunter2@SERVER/simple'", 0),
        ("wheel = 'absent'\nindex = 'http://hunter2@SERVER/simple'", 3),
        ("wheel = 'http://SERVER/simple/my_app-10.1.0-py3-none-any.whl?token=hunter2'", 0),
        ("tarball = 'http://me:hunter2@SERVER/absent?token=hunter2'", 3),
        (
            "tarball = 'https://me:hunter2@SERVER/x?token=hunter2'\nindex = 'https://me:hunter2@x'",
            2,
        ),
        ("tarball = 'ftp://me:hunter2@SERVER/absent?token=hunter2'", 2),
    ] {
        site.define(table);
        let outputs = [site.rocmatrix("plan --format json"), site.rocmatrix("fetch").expect(code)];
        let all = format!("{outputs:?}{}", site.project.read("matrix.lock"));
        assert!(!all.contains("hunter2"), "{all}");
    }
}
