//! Spreads cells over the CPUs and the GPUs.
//!
//! Builders take the cells in order. A cell that needs a real GPU is passed to that GPU's own
//! queue, so that no core waits for it. One collector hears every result.

use std::collections::HashMap;
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, Scope};

use anyhow::Result;
use rayon::prelude::*;

use super::session::{Session, pool};
use crate::axis::Axes;
use crate::pipeline::BuiltCell;
use crate::results::Cell;
use crate::util::interrupt;

/// Hands each cell to `collect` as it ends. The first `Err` stops the run.
pub fn run_cells(
    session: &Session,
    cells: &[Axes],
    mut collect: impl FnMut(Cell) -> Result<()>,
) -> Result<()> {
    let builders = pool(session.jobs())?;
    let (results, finished) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(|| install_ahead(session, cells));
        scope.spawn(move || {
            let queues = GpuQueues { session, scope, results, senders: Mutex::default() };
            builders.install(|| cells.iter().par_bridge().try_for_each(|axes| queues.start(axes)))
        });
        let mut first_error = None;
        for result in finished {
            let collected = result.and_then(&mut collect);
            if let Err(error) = collected {
                interrupt::request();
                first_error.get_or_insert(error);
            }
        }
        first_error.map_or(Ok(()), Err)
    })
}

/// Downloads releases in the order in which the cells will want them.
fn install_ahead(session: &Session, cells: &[Axes]) {
    for need in session.needs(cells).iter().take_while(|_| !interrupt::requested()) {
        // The cells that need it will each report the failure.
        let _ = session.context.releases.install(need);
    }
}

/// A queue for each set of interchangeable GPUs, served by as many threads as there are GPUs.
struct GpuQueues<'scope, 'env> {
    session: &'env Session,
    scope: &'scope Scope<'scope, 'env>,
    results: Sender<Result<Cell>>,
    senders: Mutex<HashMap<Vec<u32>, Sender<BuiltCell<'env>>>>,
}

impl<'env> GpuQueues<'_, 'env> {
    /// `None` ends the builders' work.
    fn start(&self, axes: &Axes) -> Option<()> {
        if let Err(error) = self.try_start(axes) {
            self.results.send(Err(error)).ok();
            return None;
        }
        Some(())
    }

    fn try_start(&self, axes: &Axes) -> Result<()> {
        interrupt::check()?;
        let built = self.session.start(axes)?;
        match built.awaited_gpus() {
            Some(nodes) => drop(self.queue_for(nodes.to_vec())?.send(built)),
            None => drop(self.results.send(self.session.finish(built))),
        }
        Ok(())
    }

    fn queue_for(&self, nodes: Vec<u32>) -> Result<Sender<BuiltCell<'env>>> {
        let mut senders = self.senders.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(sender) = senders.get(&nodes) {
            return Ok(sender.clone());
        }
        let (sender, queue) = mpsc::channel();
        let (session, results, threads) = (self.session, self.results.clone(), pool(nodes.len())?);
        self.scope.spawn(move || {
            let serve = |built| drop(results.send(session.finish(built)));
            threads.install(|| queue.into_iter().par_bridge().for_each(serve));
        });
        senders.insert(nodes, sender.clone());
        Ok(sender)
    }
}
