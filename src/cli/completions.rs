//! `lanefold completions`.

use clap::CommandFactory;

use super::{Cli, Status, output};
use crate::error::Error;

const EXAMPLES: &str = "\
Examples:
  source <(lanefold completions bash)
  lanefold completions fish > ~/.config/fish/completions/lanefold.fish";

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    shell: clap_complete::Shell,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Cli::command(), "lanefold", &mut script);
    output::write(None, script).map(|()| Status::Success)
}
