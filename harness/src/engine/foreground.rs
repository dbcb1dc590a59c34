//! Running a step with the user's own streams and terminal, and with no deadline.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitStatus;

use anyhow::Result;
use rocmatrix::amdgpu::messages::agent::ProcessSpec;
use rocmatrix::probe::foreground;
use tempfile::NamedTempFile;

use super::{ContainerSpec, Engine};

impl Engine {
    /// `shared_dir` is a folder that the container has. The inner error says why the step's program
    /// could not be started on the host. In a container, the probe reports that.
    pub fn run_in_foreground(
        &self,
        container: &ContainerSpec,
        step: &ProcessSpec,
        shared_dir: &Path,
    ) -> Result<io::Result<ExitStatus>> {
        // An agent may run for as long as the user's shell, and none is needed any more.
        self.stop_idle_agents();
        let Some(image) = &container.image else { return Ok(foreground::run(step.command())) };

        // A file keeps the step's variables out of the list of processes.
        let request = NamedTempFile::new_in(shared_dir)?;
        serde_json::to_writer(&request, step)?;
        // The probe ends the container when it gets this lock, so even a SIGKILL leaves none behind.
        request.as_file().lock()?;
        let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        let mut commands = self.container_commands(container, image, has_terminal)?;
        commands.start.arg("foreground").arg(request.path());
        Ok(Ok(foreground::run(commands.start)?))
    }
}
