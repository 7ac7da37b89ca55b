//! The command line. Results go to stdout and remarks to stderr.
//!
//! To add a command: write a file with its `…Args` struct and a `run` method, add a variant with
//! an example to `CliCommand`, and call it from `CliCommand::run`. Then run the tests with
//! `UPDATE_DOCS=1`, which rewrites the manual page.

mod answer;
mod attach;
mod completions;
mod daemon;
mod diff;
mod doctor;
mod events;
mod follow;
mod landing;
mod list;
mod logs;
mod manage;
mod pr;
mod reply;
mod run;
mod service;
mod show;
mod wait;
mod worktrees;

use std::io::{self, BufWriter, Read, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use color_eyre::eyre::{Report, Result, WrapErr, eyre};

use self::completions::{JobArg, JobsArg};
use crate::client::Client;
use crate::config::{Config, Paths};
use crate::job::{MAX_TEXT_BYTES, check_text, text};
use crate::lifecycle::JobAction;

macro_rules! example {
    ($line:literal) => {
        concat!("Example:\n  ", $line)
    };
}

/// One view of all your background coding agents. With no command, it opens that view.
#[derive(Parser)]
#[command(name = "roost", version, after_help = example!("roost run 'fix the flaky login test' && roost"))]
pub struct Cli {
    #[command(subcommand)]
    command: Option<CliCommand>,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum CliCommand {
    /// Start an agent on a task, and print the job's id
    #[command(after_help = example!("roost run --agent claude --worktree 'add an orders index' -- --effort high"))]
    Run(run::RunArgs),
    /// Start a command as a job, and print its id
    #[command(after_help = example!("roost exec --name build -- cargo build --release"))]
    Exec(run::ExecArgs),
    /// List every job, finished ones too
    #[command(visible_alias = "ls", after_help = example!("roost list --json s:needs_input a:claude"))]
    List(list::ListArgs),
    /// Find jobs by their names, directories, prompts, replies and answers
    #[command(after_help = example!("roost search 'connection pool'"))]
    Search(list::SearchArgs),
    /// Show one job, with its last answer and its replies
    #[command(after_help = example!("roost show pick-cache --json"))]
    Show(show::ShowArgs),
    /// Open a job in this terminal, and wake it if need be; Ctrl+Z detaches
    #[command(after_help = example!("roost attach pick-cache"))]
    Attach(JobArg),
    /// Send a job a message; it is stored before this returns
    #[command(after_help = example!("roost reply pick-cache 'Use Redis.'"))]
    Reply(reply::ReplyArgs),
    /// Answer a job's open dialog
    #[command(after_help = example!("roost answer migrate-orders yes"))]
    Answer(answer::AnswerArgs),
    /// End a job's turn, and keep its worker
    #[command(after_help = example!("roost interrupt flaky-test"))]
    Interrupt(JobArg),
    /// Wait until jobs rest, need a person or have ended, and print the state
    #[command(after_help = example!("roost wait --any --timeout 600 build flaky-test"))]
    Wait(wait::WaitArgs),
    /// Print a job's output, live or ended
    #[command(after_help = example!("roost logs --follow build"))]
    Logs(logs::LogsArgs),
    /// Print what has happened to jobs and their replies
    #[command(after_help = example!("roost events --follow --json"))]
    Events(events::EventsArgs),
    /// Show what would land of a job's worktree
    #[command(after_help = example!("roost diff add-orders-index"))]
    Diff(diff::DiffArgs),
    /// Print a job's directory
    #[command(after_help = example!("cd \"$(roost path add-orders-index)\""))]
    Path(JobArg),
    /// Run the project's check in a job's worktree, and print its output
    #[command(after_help = example!("roost check add-orders-index"))]
    Check(JobArg),
    /// Merge the target into jobs' worktrees; a conflict goes to the job's agent
    #[command(after_help = example!("roost update add-orders-index"))]
    Update(JobsArg),
    /// Commit jobs' work, check it on top of the target, and then move the target there
    #[command(after_help = example!("roost land --squash add-orders-index add-vat"))]
    Land(landing::LandArgs),
    /// Show the commands of a checkout's .roost.toml, and accept them
    #[command(after_help = example!("roost trust ~/src/shop"))]
    Trust(landing::TrustArgs),
    /// Commit and push a job's work, open a pull request, and print its address
    #[command(after_help = example!("roost pr add-orders-index --draft"))]
    Pr(pr::PrArgs),
    /// List every worktree that roost has made, with or without a job
    #[command(after_help = example!("roost worktrees --json"))]
    Worktrees(worktrees::WorktreesArgs),
    /// End jobs' workers and cancel their waiting replies; the jobs stay
    #[command(after_help = example!("roost stop build"))]
    Stop(JobsArg),
    /// Stop jobs and remove them, with worktrees that hold no work; the agents' own conversations stay
    #[command(after_help = example!("roost rm build flaky-test"))]
    Rm(worktrees::RmArgs),
    /// Keep jobs at the top of the list, and awake
    #[command(after_help = example!("roost pin pick-cache"))]
    Pin(JobsArg),
    /// Undo pin
    #[command(after_help = example!("roost unpin pick-cache"))]
    Unpin(JobsArg),
    /// Move jobs to a folded group that search still covers
    #[command(after_help = example!("roost archive readme"))]
    Archive(JobsArg),
    /// Undo archive
    #[command(after_help = example!("roost unarchive readme"))]
    Unarchive(JobsArg),
    /// Give a job another name
    #[command(after_help = example!("roost rename 3fa9 pick-cache"))]
    Rename(manage::RenameArgs),
    /// Start a job's worker again, on the same conversation
    #[command(after_help = example!("roost respawn --all"))]
    Respawn(manage::RespawnArgs),
    /// List Claude Code's own background chats beside your jobs
    #[command(after_help = example!("roost follow --all"))]
    Follow(follow::FollowArgs),
    /// Look at the supervisor, or stop it
    #[command(subcommand, after_help = example!("roost daemon status"))]
    Daemon(daemon::DaemonCommand),
    /// Check the agents, the directories, the supervisor and the settings
    #[command(after_help = example!("roost doctor"))]
    Doctor,
    /// Print the script that completes commands and job names in a shell
    #[command(after_help = example!("echo 'source <(roost completions bash)' >> ~/.bashrc"))]
    Completions(completions::CompletionsArgs),
    /// Print the manual page
    #[command(after_help = example!("roost man > ~/.local/share/man/man1/roost.1"))]
    Man,
}
use example;

/// What every command has: a way to the supervisor, and standard output.
struct CliContext {
    client: Client,
    out: BufWriter<io::StdoutLock<'static>>,
}

impl CliContext {
    fn config(&self) -> Result<Config> {
        Config::load(&self.client.paths.config).map_err(Report::msg)
    }

    fn json(&mut self, value: &impl serde::Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.out, value).map_err(io::Error::from)?;
        Ok(writeln!(self.out)?)
    }
}

/// Says something on stderr, as one harmless line.
fn remark(line: &str) {
    if !line.is_empty() {
        let _ = writeln!(io::stderr(), "{}", text::plain(line).replace('\n', " "));
    }
}

fn print_error(error: &Report) {
    remark(&format!("roost: {error:#}"));
}

/// The argument, or standard input if it is `-`.
fn text_argument(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut bytes = Vec::new();
    io::stdin()
        .take(MAX_TEXT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .wrap_err("cannot read stdin")?;
    check_text(&String::from_utf8_lossy(&bytes)).map_err(Report::msg)?;
    let text = String::from_utf8(bytes)
        .map_err(|_| eyre!("stdin is not UTF-8 text; convert it with `iconv`"))?;
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).replace("\r\n", "\n"))
}

/// Whether to colour standard output.
fn wants_colour() -> bool {
    use std::io::IsTerminal;
    io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Runs whatever the arguments ask for: a command, the view, a supervisor or a host.
pub fn main() -> ExitCode {
    service::install_hooks();
    let outcome = std::panic::catch_unwind(|| service::run_if_asked().unwrap_or_else(run));
    let closed_pipe = |error: &Report| {
        error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    };
    match outcome
        .unwrap_or_else(|_| Err(eyre!("an internal error; `roost daemon logs` has the details")))
    {
        Ok(code) => code,
        Err(error) if closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            print_error(&error);
            ExitCode::FAILURE
        }
    }
}

/// Apart from `main`, so that a host does not carry its large stack frame.
#[inline(never)]
fn run() -> Result<ExitCode> {
    completions::answer_if_asked();
    let command = Cli::parse().command;
    let paths = Paths::from_env()?;
    service::log_to(paths.log());
    let Some(command) = command else { return crate::view::run(paths).map(|()| ExitCode::SUCCESS) };
    let out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let mut context = CliContext { client: Client::new(paths), out };
    let result = command.run(&mut context);
    let flushed = context.out.flush();
    if let Some(warning) = context.client.warning() {
        remark(&format!("roost: warning: {warning}"));
    }
    result.and_then(|code| Ok(flushed.map(|()| code)?))
}

impl CliCommand {
    fn run(self, context: &mut CliContext) -> Result<ExitCode> {
        match self {
            Self::Run(args) => args.run(context)?,
            Self::Exec(args) => args.run(context)?,
            Self::List(args) => args.run(context)?,
            Self::Search(args) => args.run(context)?,
            Self::Show(args) => args.run(context)?,
            Self::Attach(args) => attach::run(&args.job, context)?,
            Self::Reply(args) => args.run(context)?,
            Self::Answer(args) => args.run(context)?,
            Self::Logs(args) => args.run(context)?,
            Self::Events(args) => args.run(context)?,
            Self::Diff(args) => args.run(context)?,
            Self::Path(args) => landing::path(&args, context)?,
            Self::Trust(args) => args.run(context)?,
            Self::Check(args) => return landing::check(&args, context),
            Self::Update(args) => return landing::update(&args, context),
            Self::Land(args) => return args.run(context),
            Self::Pr(args) => args.run(context)?,
            Self::Worktrees(args) => args.run(context)?,
            Self::Rename(args) => args.run(context)?,
            Self::Completions(args) => args.run(context)?,
            Self::Man => context.out.write_all(include_bytes!("../../assets/roost.1"))?,
            Self::Interrupt(args) => {
                return manage::act_on_each(&[args.job], &JobAction::Interrupt, context);
            }
            Self::Stop(args) => return manage::act_on_each(&args.jobs, &JobAction::Stop, context),
            Self::Rm(args) => return args.run(context),
            Self::Pin(args) => {
                return manage::act_on_each(&args.jobs, &JobAction::Pin(true), context);
            }
            Self::Unpin(args) => {
                return manage::act_on_each(&args.jobs, &JobAction::Pin(false), context);
            }
            Self::Archive(args) => {
                return manage::act_on_each(&args.jobs, &JobAction::Archive(true), context);
            }
            Self::Unarchive(args) => {
                return manage::act_on_each(&args.jobs, &JobAction::Archive(false), context);
            }
            Self::Respawn(args) => return args.run(context),
            Self::Wait(args) => return args.run(context),
            Self::Follow(args) => return args.run(context),
            Self::Daemon(args) => return args.run(context),
            Self::Doctor => return doctor::run(context),
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Does each thing, says what failed, and fails if anything did.
fn try_each<T>(
    things: impl IntoIterator<Item = T>,
    mut step: impl FnMut(T) -> Result<()>,
) -> ExitCode {
    let mut code = ExitCode::SUCCESS;
    for thing in things {
        if let Err(error) = step(thing) {
            print_error(&error);
            code = ExitCode::FAILURE;
        }
    }
    code
}
