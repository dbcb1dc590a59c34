//! `rocmatrix explain`.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::output::{self, Format};
use crate::diagnose::{self, Explanation, KnownStatus, LikelyCause};
use crate::util::exit::{BadInput, Exit, bad_input};
use crate::util::input;
use crate::util::text::decode_lossy;

const MAX_MIB: u64 = 64;

/// Name the likely causes of the failure in a log, or of an HSA or HIP status
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rocmatrix explain build.log
  ./my-test 2>&1 | rocmatrix explain -
  rocmatrix explain 0x1010")]
pub struct Args {
    /// A log file of up to 64 MiB, `-` for stdin, or a status in hex, in decimal or by name
    input: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn main(args: Args) -> Result<Exit> {
    let explanation = explain(&args.input)?;
    match args.format {
        Format::Text => output::print(Text(&explanation))?,
        Format::Json => output::print_json(&explanation)?,
    }
    Ok(Exit::Done)
}

fn explain(path: &Path) -> Result<Explanation> {
    let text = path.to_string_lossy();
    let log = if text == "-" {
        input::read_stdin(MAX_MIB).context(BadInput("cannot read stdin".into()))?
    } else if path.exists() {
        input::read_file(path, MAX_MIB).context(BadInput::unreadable(path))?
    } else {
        return diagnose::explain_status(&text).or_else(|| explain_message(&text)).ok_or_else(|| {
            bad_input(format!("{text:?} is neither a file nor a status such as 0x1010, 4112 or HSA_STATUS_ERROR_INVALID_CODE_OBJECT"))
        });
    };
    if log.starts_with(b"\x7fELF") {
        return Err(bad_input(format!(
            "{text} is an ELF file, not a log; try `rocmatrix inspect`"
        )));
    }
    Ok(diagnose::explain(&decode_lossy(&log)))
}

/// People also paste an error message where the file name should be.
fn explain_message(text: &str) -> Option<Explanation> {
    if !text.contains(' ') {
        return None;
    }
    let explanation = diagnose::explain(text);
    if explanation.causes.is_empty() { None } else { Some(explanation) }
}

/// An explanation as `--format text` prints it.
struct Text<'a>(&'a Explanation);

impl Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Explanation { causes, statuses } = self.0;
        statuses.iter().try_for_each(|status| write_status(out, status))?;
        let gap = if statuses.is_empty() { "" } else { "\n" };
        if causes.is_empty() {
            return writeln!(out, "{gap}No known cause fits.");
        }
        for (index, cause) in causes.iter().enumerate() {
            write!(out, "{}{}. ", if index == 0 { gap } else { "\n" }, index + 1)?;
            write_cause(out, cause)?;
        }
        Ok(())
    }
}

fn write_status(out: &mut fmt::Formatter, status: &KnownStatus) -> fmt::Result {
    let KnownStatus { code, name, meaning } = *status;
    let name = name.unwrap_or_default();
    if name.starts_with("HSA") {
        write!(out, "{name} ({code:#x}, {code})")?;
    } else {
        write!(out, "{name} ({code})")?;
    }
    if let Some(meaning) = meaning {
        write!(out, ": {meaning}")?;
    }
    writeln!(out)
}

fn write_cause(out: &mut fmt::Formatter, likely: &LikelyCause) -> fmt::Result {
    let LikelyCause { cause, shown, confirm } = likely;
    writeln!(out, "{}{}", cause.id, if *shown { "" } else { " (possible)" })?;
    writeln!(out, "   {}", cause.summary)?;
    cause.evidence.iter().try_for_each(|line| writeln!(out, "   Seen:    {line}"))?;
    confirm.iter().try_for_each(|confirm| writeln!(out, "   To tell: {confirm}"))?;
    writeln!(out, "   Fix:     {}", cause.fix)
}
