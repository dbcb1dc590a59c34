//! Spreads cells over the CPUs and the GPUs.
//!
//! One pool of threads builds the cells in order. A cell that needs a real GPU then goes to a queue
//! for that GPU, so that no builder waits for it. Every result goes to the calling thread.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, Scope};

use anyhow::Result;
use rayon::prelude::*;

use super::session::{Session, thread_pool};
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
    let builders = thread_pool(session.jobs())?;
    let (results, finished) = mpsc::channel();
    session.share_cpus(cells.len());
    thread::scope(|scope| {
        scope.spawn(|| install_ahead(session, cells));
        scope.spawn(move || {
            let queues = GpuQueues { session, scope, results, senders: Mutex::default() };
            builders.install(|| cells.iter().par_bridge().try_for_each(|axes| queues.start(axes)))
        });
        let mut first_error = None;
        for (result, count) in finished.into_iter().zip(1..) {
            session.share_cpus(cells.len().saturating_sub(count));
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
    /// An error is sent to the collector, and stops the builders.
    fn start(&self, axes: &Axes) -> ControlFlow<()> {
        match self.build_and_pass_on(axes) {
            Ok(()) => ControlFlow::Continue(()),
            Err(error) => {
                let _ = self.results.send(Err(error));
                ControlFlow::Break(())
            }
        }
    }

    /// The receivers outlive the builders, so sending cannot fail.
    fn build_and_pass_on(&self, axes: &Axes) -> Result<()> {
        interrupt::check()?;
        let built = self.session.build(axes)?;
        if let Some(nodes) = built.awaited_gpus() {
            let _ = self.queue_for(nodes.to_vec())?.send(built);
        } else {
            let _ = self.results.send(self.session.finish(built));
        }
        Ok(())
    }

    fn queue_for(&self, nodes: Vec<u32>) -> Result<Sender<BuiltCell<'env>>> {
        let mut senders = self.senders.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(sender) = senders.get(&nodes) {
            return Ok(sender.clone());
        }
        let (sender, queue) = mpsc::channel();
        let session = self.session;
        let results = self.results.clone();
        let threads = thread_pool(nodes.len())?;
        self.scope.spawn(move || {
            let finish = |built| {
                let _ = results.send(session.finish(built));
            };
            threads.install(|| queue.into_iter().par_bridge().for_each(finish));
        });
        senders.insert(nodes, sender.clone());
        Ok(sender)
    }
}
