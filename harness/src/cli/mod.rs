//! The command line. Each command has a file that turns arguments into calls, and values into
//! output.

mod audit;
mod bisect;
mod cache;
mod diff;
mod doctor;
mod exec;
mod explain;
mod fetch;
mod init;
mod inspect;
mod manuals;
mod output;
mod plan;
mod recommend;
mod report;
mod repro;
mod run;

use clap::{Arg, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::util::exit::Exit;
use crate::util::progress;

/// Finds out which combinations of ROCm, LLVM/lld and AMD GPU target really work.
#[derive(Parser)]
#[command(name = "rocmatrix", version, max_term_width = 100)]
#[command(after_help = "Start with `rocmatrix run`, which needs no GPU and no matrix file.

Exit codes: 0 done, 1 a gate failed, 2 bad input, 3 the harness or the machine failed, 130 interrupted")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Each command's help is the comment on its `Args`.
#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "only one is ever made")]
enum Command {
    Run(run::Args),
    Exec(exec::Args),
    Audit(audit::Args),
    Plan(plan::Args),
    Fetch(fetch::Args),
    Init(init::Args),
    Doctor(doctor::Args),
    Report(report::Args),
    Diff(diff::Args),
    Recommend(recommend::Args),
    Bisect(bisect::Args),
    Repro(repro::Args),
    Inspect(inspect::Args),
    Explain(explain::Args),
    Cache(cache::Args),
    Completions(manuals::CompletionsArgs),
    Man(manuals::ManArgs),
}

/// `plan` and `fetch` take every flag of `run`, so that one command line serves all three.
fn definition_with_shared_flags() -> clap::Command {
    let definition = Cli::command();
    let run = definition.find_subcommand("run").expect("it is a command").clone();
    definition.mut_subcommands(|command| match command.get_name() {
        "plan" | "fetch" => with_hidden_flags_of(&run, command),
        _ => command,
    })
}

/// Adds the flags of `other` that `command` lacks, and hides them from its help.
fn with_hidden_flags_of(other: &clap::Command, command: clap::Command) -> clap::Command {
    let is_own = |flag: &Arg| command.get_arguments().any(|own| own.get_id() == flag.get_id());
    let lacking = other.get_arguments().filter(|flag| !is_own(flag));
    let hidden: Vec<_> = lacking.map(|flag| flag.clone().hide(true)).collect();
    command.args(hidden)
}

pub fn main() -> Exit {
    let matches = definition_with_shared_flags().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let result = match cli.command {
        Command::Run(args) => run::main(args),
        Command::Exec(args) => exec::main(args),
        Command::Audit(args) => audit::main(args),
        Command::Plan(args) => plan::main(args),
        Command::Fetch(args) => fetch::main(args),
        Command::Init(args) => init::main(args),
        Command::Doctor(args) => doctor::main(args),
        Command::Report(args) => report::main(args),
        Command::Diff(args) => diff::main(args),
        Command::Recommend(args) => recommend::main(args),
        Command::Bisect(args) => bisect::main(args),
        Command::Repro(args) => repro::main(args),
        Command::Inspect(args) => inspect::main(args),
        Command::Explain(args) => explain::main(args),
        Command::Cache(args) => cache::main(args),
        Command::Completions(args) => manuals::completions(args, Cli::command()),
        Command::Man(args) => manuals::man(args, Cli::command()),
    };
    result.unwrap_or_else(|error| {
        let exit = Exit::for_error(&error);
        if exit != Exit::Done {
            progress::note(format_args!("error: {error:#}"));
        }
        exit
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let own = format!("rocmatrix {}", command.get_name());
            assert!(help.contains(&own), "{own} has no example");
            let joined = help.replace("\\\n", " ");
            for example in joined.lines().map(str::trim).filter(|line| line.starts_with(&own)) {
                let words = shlex::split(example).unwrap().into_iter();
                let parsed = Cli::try_parse_from(
                    words.take_while(|word| ![">", "|", "&&"].contains(&word.as_str())),
                );
                assert!(parsed.is_ok(), "{example}");
            }
        }
    }
}
