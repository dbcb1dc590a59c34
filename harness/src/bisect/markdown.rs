//! The result of a bisection as Markdown, to be read in a terminal and pasted into an issue.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::objects::ObjectDifference;
use super::result::{BisectResult, Transition, TrialSummary};
use crate::util::text::escape::markdown as text;
use crate::util::text::printable;

const SHORT_HASH_LEN: usize = 12;

impl Display for BisectResult {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let fixed = self.cell.stated().filter(|(axis, _)| axis.to_string() != self.over);
        let fixed = fixed.map(|(axis, value)| format!("{axis} {}", text(value)));
        let fixed =
            fixed.chain(self.test.iter().map(|test| format!("test {}", text(test)))).join(", ");
        writeln!(out, "## Bisection by {}: {fixed}\n", self.over)?;
        self.write_answer(out)?;
        self.write_steps(out)?;
        if let Some(differences) = &self.object_differences {
            write_differences(out, differences)?;
        }
        // The block is indented, because backticks in the command could end a fenced one.
        writeln!(out, "\n### To repeat it\n\n    {}", self.command.replace('\n', "\n    "))
    }
}

impl BisectResult {
    fn write_answer(&self, out: &mut Formatter) -> fmt::Result {
        if let Some(problem) = &self.problem {
            return writeln!(out, "No boundary was found, since {}.", text(problem));
        }
        for transition in &self.transitions {
            writeln!(out, "- {}", self.describe_transition(transition))?;
        }
        if let Some(blame) = &self.blame {
            writeln!(out, "- To blame: {}.", blame.summary)?;
        }
        if let Some(cause) = &self.cause {
            writeln!(out, "- Cause: `{}`. {}", printable(&cause.id), text(&cause.summary))?;
            writeln!(out, "- Fix: {}", text(&cause.fix))?;
        }
        Ok(())
    }

    fn describe_transition(
        &self,
        Transition { good, bad, untested, is_fix }: &Transition,
    ) -> String {
        let (older, newer) = if *is_fix { (bad, good) } else { (good, bad) };
        let (before, after) = if *is_fix { ("fails", "works") } else { ("works", "fails") };
        let older = self.label(older);
        let newer = self.label(newer);
        let over = &self.over;
        if untested.is_empty() {
            return format!(
                "**The first {over} that {after} is {newer}.** The last that {before} is {older}."
            );
        }
        let untested = untested.iter().map(|value| self.label(value)).join(", ");
        format!(
            "**The change is after {over} {older}, which {before}, and no later than {newer}, which \
             {after}.** Between them, no answer could be had for {untested}."
        )
    }

    /// A value as Markdown. A commit is shown by its short hash and its subject.
    fn label(&self, value: &str) -> String {
        let step = self.steps.iter().find(|step| step.value == value);
        match step.and_then(|step| step.title.as_ref()) {
            Some(title) => format!("{value:.SHORT_HASH_LEN$} ({})", text(title)),
            None => text(value),
        }
    }

    fn write_steps(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(
            out,
            "\n### Steps\n\n| Step | {} | Verdict | Result |\n|---|---|---|---|",
            self.over
        )?;
        for TrialSummary { role, value, verdict, result, message, .. } in &self.steps {
            let label = self.label(value);
            let message = match message {
                Some(message) => format!(": {}", text(message)),
                None => String::new(),
            };
            writeln!(out, "| {role} | {label} | {verdict} | {result}{message} |")?;
        }
        Ok(())
    }
}

fn write_differences(out: &mut Formatter, differences: &[ObjectDifference]) -> fmt::Result {
    writeln!(out, "\n### The two code objects\n")?;
    if differences.is_empty() {
        return writeln!(out, "They are the same, byte for byte.");
    }
    writeln!(out, "| Property | Good | Bad |\n|---|---|---|")?;
    for ObjectDifference { property, good, bad } in differences {
        let [good, bad] = [good, bad].map(|value| text(value.as_deref().unwrap_or("none")));
        writeln!(out, "| {} | {good} | {bad} |", text(property))?;
    }
    Ok(())
}
