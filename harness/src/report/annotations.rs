//! Changes as the workflow commands that GitHub Actions shows on a pull request.

use itertools::Itertools;

use super::test_list::change_details;
use crate::results::diff::{ChangeKind, Diff};
use crate::util::text::escape;

const TESTS_LISTED: usize = 10;

/// A line for each changed cell. The kinds that fail the gate are errors.
pub fn render(diff: &Diff, failing: &[ChangeKind]) -> String {
    let mut text = String::new();
    for (kind, changes) in diff.lists() {
        let level = match kind {
            _ if failing.contains(&kind) => "error",
            ChangeKind::Fixes => "notice",
            _ => "warning",
        };
        for change in changes {
            let message = [format!("{}: {}", change.id, change.transition())]
                .into_iter()
                .chain(change_details(change, TESTS_LISTED))
                .chain(change.differences.iter().map(ToString::to_string))
                .map(|line| escape::workflow_command(&line))
                .join("%0A");
            text += &format!("::{level} title={}::{message}\n", kind.title());
        }
    }
    text
}
