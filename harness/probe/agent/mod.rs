//! The resident agent.
