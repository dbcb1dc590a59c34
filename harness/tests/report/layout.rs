//! Which axes lay out the grids, and the reasons why cells are partial.

use itertools::{Itertools, iproduct};
use serde_json::{Value, json};

use super::{cell, project_of, rendered, with};
use crate::support::{Project, assert_contains};

/// One ROCm and one LLVM. On gfx942, `matmul` stops at an instruction.
pub fn triton() -> Vec<Value> {
    let cells = iproduct!(["gfx90a", "gfx942"], ["add", "matmul"], ["3.4", "3.9"]);
    let cell = |(target, kernel, triton)| {
        let cell = cell(&format!("7.2 22 {target} {kernel}"), "pass virtual");
        let cell = with(cell, json!({ "axes": { "triton": triton } }));
        let message = "the virtual GPU lacks v_mfma_f32";
        match (target, kernel) {
            ("gfx942", "matmul") => {
                with(cell, json!({ "outcome": "partial", "stage": "symbol", "message": message }))
            }
            _ => cell,
        }
    };
    cells.map(cell).collect()
}

/// The first grid's caption and its line of headings.
fn first_grid(cells: &[Value], flags: &str) -> String {
    let markdown = rendered(&project_of(cells), &format!(". --format markdown {flags}"));
    let mut lines = markdown.lines().tuple_windows();
    let (caption, _, headings) = lines.find(|(_, _, line)| line.starts_with('|')).unwrap();
    format!("{} {headings}", &caption["### ".len()..])
}

#[test]
fn the_axes_that_vary_take_the_place_of_those_that_do_not() {
    for (cells, expected) in [
        ("6.1 19 gfx900 a", "gfx900 | ROCm | LLVM 19 |"),
        ("6.1 19 gfx900 a, 6.1 19 gfx900 b", "gfx900 | kernel | LLVM 19 |"),
        ("6.1 19 gfx900 a, 6.3 19 gfx900 a, 6.1 19 gfx90a a", "LLVM 19 | ROCm | gfx900 | gfx90a |"),
        (
            "6.1 19 gfx900 a, 6.1 22 gfx900 a, 6.1 19 gfx90a a",
            "ROCm 6.1 | target | LLVM 19 | LLVM 22 |",
        ),
        (
            "6.1 19 gfx900 a, 6.3 19 gfx900 a, 6.1 22 gfx900 a, 6.1 19 gfx900 b",
            "a | ROCm | LLVM 19 | LLVM 22 |",
        ),
        // These cells differ in LLVM only where they differ in ROCm, and both must be named.
        ("6.1 19 gfx900 a, 6.3 22 gfx900 a", "gfx900 | ROCm | LLVM 19 | LLVM 22 |"),
    ] {
        let cells = cells.split(", ").map(|axes| cell(axes, "pass virtual")).collect_vec();
        assert_eq!(first_grid(&cells, ""), expected);
    }
    assert_eq!(first_grid(&triton(), ""), "gfx90a | kernel | triton 3.4 | triton 3.9 |");
}

#[test]
fn flags_choose_the_rows_and_columns() {
    let grid = first_grid(&triton(), "--rows triton --columns target");
    assert_eq!(grid, "add | triton | gfx90a | gfx942 |");
    let project = project_of(&triton());
    for (flags, reason) in [
        ("--rows tritn", "--rows: unknown axis `tritn`; did you mean `triton`?"),
        ("--rows kernel --columns kernel", "--rows and --columns are both kernel"),
    ] {
        assert_contains(&project.rocmatrix(&format!("report . {flags}")).expect(2).stderr, reason);
    }
}

#[test]
fn markdown_names_the_kernel_and_the_instruction_of_partial_cells() {
    let markdown = rendered(&project_of(&triton()), ". --format markdown");
    assert_contains(&markdown, "Every cell has ROCm 7.2, LLVM 22.");
    assert_contains(
        &markdown,
        "### Why cells are partial\n\n2 cells (target gfx942 · kernel matmul)\n\n\
         - ROCm 7.2, LLVM 22, gfx942, matmul, triton 3.4 and 1 more: the virtual GPU lacks v_mfma_f32\n",
    );
}

#[test]
fn run_lays_out_the_terminal_and_the_page_and_says_why_cells_are_partial() {
    let project = Project::with_matrix(
        "[matrix]\nrocm = '6.3'\ntarget = 'gfx900'\n[matrix.axes]\nsize = ['big', 'small']\n\
         [kernel.a]\nrun = ['echo', '{{ size }}']\n[kernel.b]\nrun = ['echo', '{{ size }}']",
    );
    let run = |flags| project.rocmatrix(&format!("run --device none {flags}"));
    run("--columns sise").expect(2);
    assert!(!project.path("reports").exists());

    let terminal = run("").expect(0).stdout;
    assert_eq!(
        terminal.lines().nth(1).unwrap().split_whitespace().join(" "),
        "size big size small"
    );
    assert_contains(&terminal, "partial: 4 cells\n  ROCm 6.3, gfx900, a, size big and 1 more: ");
    assert_contains(&run("--rows size").expect(0).stdout, "\nsize small   partial");
    assert_contains(&project.read("reports/latest/index.html"), r#"<th scope="row">size big<"#);
}
