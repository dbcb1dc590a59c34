//! A finding as Markdown, to be read in a terminal and pasted into an issue.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::finding::{Finding, Role, Span, Step};
use super::objects::Difference;
use super::search::Verdict;
use crate::util::text::escape::markdown as text;
use crate::util::text::printable;

const SHORT_COMMIT: usize = 12;

impl Display for Finding {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let fixed = self.cell.stated().filter(|(axis, _)| axis.to_string() != self.over);
        let fixed = fixed.map(|(axis, value)| format!("{axis} {}", text(value))).join(", ");
        writeln!(out, "## Bisection by {}: {fixed}\n", self.over)?;
        self.write_answer(out)?;
        self.write_steps(out)?;
        if let Some(differences) = &self.object_differences {
            write_differences(out, differences)?;
        }
        // An indented block has no fence that the command could close.
        writeln!(out, "\n### To repeat it\n\n    {}", self.command.replace('\n', "\n    "))
    }
}

impl Finding {
    fn write_answer(&self, out: &mut Formatter) -> fmt::Result {
        if let Some(problem) = &self.problem {
            return writeln!(out, "No boundary was found, since {}.", text(problem));
        }
        for span in &self.transitions {
            writeln!(out, "- {}", self.sentence(span))?;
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

    fn sentence(&self, Span { good, bad, untested, is_fix }: &Span) -> String {
        let (older, newer, does) =
            if *is_fix { (bad, good, "works") } else { (good, bad, "fails") };
        let did = if *is_fix { "fails" } else { "works" };
        let (over, older, newer) = (&self.over, self.name(older), self.name(newer));
        if untested.is_empty() {
            return format!(
                "**The first {over} that {does} is {newer}.** The last that {did} is {older}."
            );
        }
        let untested = untested.iter().map(|value| self.name(value)).join(", ");
        format!(
            "**The change is after {over} {older}, which {did}, and no later than {newer}, which \
             {does}.** Between them, no answer could be had for {untested}."
        )
    }

    fn name(&self, value: &str) -> String {
        let step = self.steps.iter().find(|step| step.value == value);
        match step.and_then(|step| step.title.as_ref()) {
            Some(title) => format!("{value:.SHORT_COMMIT$} ({})", text(title)),
            None => text(value),
        }
    }

    fn write_steps(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(
            out,
            "\n### Steps\n\n| Step | {} | Verdict | Result |\n|---|---|---|---|",
            self.over
        )?;
        for Step { role, value, verdict, result, message, .. } in &self.steps {
            let role = match role {
                Role::End => "end",
                Role::Search => "search",
                Role::Swap => "swap",
            };
            let verdict = match verdict {
                Verdict::Good => "good",
                Verdict::Bad => "bad",
                Verdict::Unknown => "unknown",
            };
            let message = message.as_ref().map(|message| format!(": {}", text(message)));
            let (name, message) = (self.name(value), message.unwrap_or_default());
            writeln!(out, "| {role} | {name} | {verdict} | {result}{message} |")?;
        }
        Ok(())
    }
}

fn write_differences(out: &mut Formatter, differences: &[Difference]) -> fmt::Result {
    writeln!(out, "\n### The two code objects\n")?;
    if differences.is_empty() {
        return writeln!(out, "They are the same, byte for byte.");
    }
    writeln!(out, "| Property | Good | Bad |\n|---|---|---|")?;
    for Difference { property, good, bad } in differences {
        let [good, bad] = [good, bad].map(|value| text(value.as_deref().unwrap_or("none")));
        writeln!(out, "| {} | {good} | {bad} |", text(property))?;
    }
    Ok(())
}
