//! Turns a finished attempt into the cell that is stored, and writes the cell's `log.txt`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use jiff::Timestamp;

use super::cell_run::CellRun;
use super::{AttemptKind, sources};
use crate::results::{self, Cell, Details, Outcome, StageRecord};
use crate::util::text::{escape, hide_credentials, without_passwords};
use crate::verdict::{AttemptEnd, Observation, Verdict};

/// How many bytes of each end of a log go into `results.json`. The cell's `log.txt` has the rest.
const KEPT_LOG_BYTES: usize = 4096;

pub fn record(
    mut run: CellRun,
    mut observation: Observation,
    mut verdict: Verdict,
) -> Result<Cell> {
    outside_text(&mut run, &mut observation, &mut verdict).for_each(hide_credentials);
    for test in observation.tests.iter_mut().flat_map(|tests| &mut tests.records) {
        test.name = without_passwords(&test.name).into();
    }
    let id = run.axes.id();
    let dir = run.context.out.join("cells").join(&id);
    write_log(&dir, &run, &verdict)
        .with_context(|| format!("cannot write the log in {}", dir.display()))?;

    // Such a cell counts as left out of the matrix, so it fails no gate.
    let excluded = matches!(observation.ending, AttemptEnd::ReleaseAbsent(_));
    let failure = match observation.ending {
        AttemptEnd::Failed(failure) => Some(*failure),
        _ => None,
    };
    // A status reads as the runtime's answer to the combination, so only a failed cell has one.
    let (hsa_status, hip_status) = match &failure {
        Some(failure) if verdict.outcome.is_failure() => {
            (failure.hsa_status.clone(), failure.hip_status.clone())
        }
        _ => (None, None),
    };
    // A partial cell can crash only because of one of our own limits, so that is not recorded.
    let crash = match failure {
        Some(failure) if verdict.outcome != Outcome::Partial => failure.crash,
        _ => None,
    };

    let sources = sources::digests(&run);
    let CellRun { axes, env, used, mut stages, abandoned_stages, .. } = run;
    stages.drain(abandoned_stages);
    stages.iter_mut().for_each(shorten_log);
    Ok(Cell {
        id,
        axes,
        outcome: verdict.outcome,
        stage: verdict.stage,
        device: used.device,
        engine: Some(used.engine.to_string()),
        runner: results::default_runner(),
        hip_status,
        hsa_status,
        message: verdict.message,
        cause: None,
        details: Details {
            finished: Some(Timestamp::now()),
            versions: used.releases,
            image: used.image,
            env,
            sources,
            stages,
            object: used.object,
            runtime: used.runtime,
            dispatches: used.dispatches,
            findings: observation.findings,
            crash,
            excluded,
            tests: observation.tests.unwrap_or_default().records,
            ..Details::default()
        },
    })
}

/// What a tool, a server or the matrix wrote, and so may hold an address with a password.
fn outside_text<'a>(
    run: &'a mut CellRun,
    observation: &'a mut Observation,
    verdict: &'a mut Verdict,
) -> impl Iterator<Item = &'a mut String> {
    let stages = run.stages.iter_mut();
    let tests = observation.tests.iter_mut().flat_map(|tests| &mut tests.records);
    stages
        .flat_map(|stage| stage.command.iter_mut().chain([&mut stage.log]))
        .chain(tests.flat_map(|test| &mut test.message))
        .chain(run.env.values_mut())
        .chain(&mut verdict.message)
}

/// A retry adds to the log of the earlier attempts.
fn write_log(dir: &Path, run: &CellRun, verdict: &Verdict) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    let path = dir.join("log.txt");
    let mut log = BufWriter::new(match run.attempt {
        AttemptKind::First => File::create(path)?,
        AttemptKind::Retry => File::options().create(true).append(true).open(path)?,
    });
    for StageRecord { stage, command, status, seconds, cached, log: output } in &run.stages {
        let cached = if *cached { ", cached" } else { "" };
        writeln!(log, "== {stage}: {status} ({seconds:.3} s{cached})")?;
        if !command.is_empty() {
            writeln!(log, "$ {}", command.iter().map(|word| escape::shell(word)).join(" "))?;
        }
        if !output.is_empty() {
            writeln!(log, "{}", output.trim_end())?;
        }
    }
    if let Some(message) = &verdict.message {
        writeln!(log, "== {}: {message}", verdict.outcome)?;
    }
    log.flush()
}

fn shorten_log(StageRecord { log, .. }: &mut StageRecord) {
    if log.len() <= 2 * KEPT_LOG_BYTES {
        return;
    }
    let head = &log[..log.floor_char_boundary(KEPT_LOG_BYTES)];
    let tail = &log[log.ceil_char_boundary(log.len() - KEPT_LOG_BYTES)..];
    *log = format!("{head}\n[cut here; the cell's log.txt has more]\n{tail}");
}
