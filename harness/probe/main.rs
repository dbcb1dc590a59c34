//! The probe's entry point. Its logic is library code, so that tests can reach it.

fn main() -> std::process::ExitCode {
    rocmatrix::probe::main()
}
