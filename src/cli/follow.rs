//! `follow`.

use std::io::Write;
use std::process::ExitCode;

use clap::{ArgGroup, Args};
use color_eyre::eyre::{Result, eyre};

use super::{Context, each, remark};
use crate::agents::chats::Listed;
use crate::client::dispatch::Origin;

#[derive(Args)]
#[command(group(ArgGroup::new("which").required(true)))]
pub struct Follow {
    /// A chat's id or session id, as `claude agents --json --all` lists it
    #[arg(group = "which", value_name = "CHAT")]
    chats: Vec<String>,
    /// Every background chat that is not followed yet
    #[arg(long, group = "which")]
    all: bool,
}

impl Follow {
    pub(super) fn run(self, context: &mut Context) -> Result<ExitCode> {
        let (config, origin) = (context.config()?, Origin::current());
        let chats: Vec<Listed> = if self.all {
            context.client.unfollowed_chats(&config, &origin)?
        } else {
            let listed = crate::client::dispatch::list_chats(&config, &origin)?;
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
        Ok(each(chats, |chat| {
            let row = context.client.follow(&chat, &config, &origin)?;
            Ok(writeln!(context.out, "{}", row.id)?)
        }))
    }
}
