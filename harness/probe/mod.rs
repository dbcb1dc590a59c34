//! The guest that runs beside a release: as the resident agent, and as the probe of one cell.

pub mod agent;
