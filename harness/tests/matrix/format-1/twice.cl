// Planned, and never built.
