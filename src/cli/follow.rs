//! `follow`.

use std::io::Write;
use std::process::ExitCode;

use clap::{ArgGroup, Args};
use color_eyre::eyre::{Result, eyre};

use super::{CliContext, remark, try_each};
use crate::agents::chats::Listed;
use crate::client::dispatch::Caller;

#[derive(Args)]
#[command(group(ArgGroup::new("which").required(true)))]
pub(super) struct FollowArgs {
    /// A chat's id or session id, as `claude agents --json --all` lists it
    #[arg(group = "which", value_name = "CHAT")]
    chats: Vec<String>,
    /// Every background chat that is not followed yet
    #[arg(long, group = "which")]
    all: bool,
}

impl FollowArgs {
    pub(super) fn run(self, context: &mut CliContext) -> Result<ExitCode> {
        let config = context.config()?;
        let caller = Caller::current();
        let chats: Vec<Listed> = if self.all {
            context.client.unfollowed_chats(&config, &caller)?
        } else {
            let listed = crate::client::dispatch::list_chats(&config, &caller)?;
            let find = |id: &String| {
                let chat = listed
                    .iter()
                    .find(|chat| chat.id.as_ref() == Some(id) || chat.session_id == *id);
                chat.cloned().ok_or_else(|| {
                    eyre!("Claude Code has no chat `{id}`; `claude agents --json --all` lists them")
                })
            };
            self.chats.iter().map(find).collect::<Result<_>>()?
        };
        if chats.is_empty() {
            remark("there is no other background chat to follow");
        }
        Ok(try_each(chats, |chat| {
            let row = context.client.follow(&chat, &config, &caller)?;
            Ok(writeln!(context.out, "{}", row.id)?)
        }))
    }
}
