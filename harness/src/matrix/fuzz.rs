//! Damaged matrices must give a plan or a `BadInput` error, and never a panic.
//!
//! For a longer search: `PROPTEST_CASES=20000 cargo test --bin rocmatrix matrix::fuzz`.

use std::fs;

use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::Index;

use super::{MatrixFlags, load};
use crate::store::Store;
use crate::util::exit::BadInput;

const MATRIX: &str = include_str!("../../tests/matrix/format-1/matrix.toml");

/// Values of the wrong type or size, and text that looks like a range, a formula or a template.
const VALUE: &str = concat!(
    r"\[\]|\{\}|\[\[\]\]|\[\{\}\]|true|nan|-inf|1979-05-27|0x[0f]{1,40}|-?[0-9]{1,42}|1e[0-9]{1,3}",
    r"|'([0-9.<>=@, :+~/é-]|gfx|v|\.\.|none|native|debian){0,8}'",
    r"|'([-+*/%&|(),. i0-9]|pow\(|min\(|floor\(|<<|>>| if | else |1e99){1,12}'",
    r"|'(\{\{|\}\}|\{%|%\}|\{#| if | for | in |rocm|[.| \[\]1]){1,8}'",
);

fn check(text: &str) -> Result<(), TestCaseError> {
    let dir = tempfile::tempdir()?;
    fs::write(dir.path().join("matrix.toml"), text)?;
    fs::write(dir.path().join("twice.cl"), "")?;
    let store = Store::at(&dir.path().join("store")).unwrap();
    let selection = MatrixFlags { matrix: Some(dir.path().into()), ..MatrixFlags::default() };
    if let Err(error) = load(&selection, &store, Vec::new) {
        prop_assert!(error.is::<BadInput>(), "{error:#}");
    }
    Ok(())
}

proptest! {
    #[test]
    fn a_value_replaced(place: Index, value in VALUE) {
        let values = regex::Regex::new(r#""[^"\n]*"|\[[^\[\]\n]*,[^\[\]\n]*\]|\b[0-9]+\b"#)?;
        let places = values.find_iter(MATRIX).collect_vec();
        let mut text = MATRIX.to_owned();
        text.replace_range(place.get(&places).range(), &value);
        check(&text)?;
    }

    #[test]
    fn a_piece_overwritten(place: Index, len in 0..40_usize, piece in "[\\[\\]{}=,.'\"#\\\\\r\n\t é字a1]{0,3}") {
        let start = place.index(MATRIX.len());
        let rest = MATRIX.get(start + len..).unwrap_or_default();
        check(&[&MATRIX[..start], &piece, rest].concat())?;
    }
}
