//! `attach`.

use std::io::Write;

use color_eyre::eyre::Result;

use super::{CliContext, remark};
use crate::client::attach::{AttachOutcome, Attachment};
use crate::client::console::Console;
use crate::config::Settings;
use crate::job::{Ability, Row, WorkerPresence};
use crate::lifecycle::JobAction;
use crate::sys;

pub(super) fn run(job: &str, context: &mut CliContext) -> Result<()> {
    let row = context.client.find(job)?;
    let paths = context.client.paths.clone();
    if !row.can(Ability::Reply) && row.can(Ability::StartAgain) {
        context.out.write_all(&std::fs::read(paths.job(row.id).screen()).unwrap_or_default())?;
        context.out.flush()?;
        remark(&format!("{} · `roost respawn {}` runs it again", state_of(&row), row.id));
        return Ok(());
    }
    let detach = Settings::load(&paths.config).config.keys.detach();
    let outcome = sys::block_on(async {
        let console = &mut Console::open(&paths, "attach")?;
        if row.worker != WorkerPresence::Live {
            console.ask_profile();
        }
        let notices = tokio::sync::mpsc::unbounded_channel().1;
        let outcome = Attachment {
            next_job: None,
            console,
            paths: &paths,
            row: &row,
            detach,
            action: JobAction::Open,
            notices,
        }
        .run()
        .await;
        console.await_profile().await;
        outcome
    })??;
    match outcome {
        AttachOutcome::Detached => remark(&format!("detached from {}", row.name)),
        AttachOutcome::WorkerEnded => remark(&state_of(&context.client.after_worker(row.id)?)),
        AttachOutcome::Hangup => {}
    }
    Ok(())
}

fn state_of(row: &Row) -> String {
    let cause = if row.state == crate::job::RowState::Failed {
        format!(" · {}", row.summary)
    } else {
        String::new()
    };
    format!("{} ended: {}{cause}", row.name, row.state.label())
}
