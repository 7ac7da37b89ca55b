//! Opening a pull request. Each step finds out whether it has been taken, so after a crash the
//! whole can simply be asked for again.

use super::gh::Gh;
use super::status::{Lookup, statuses};
use crate::job::{Env, PullRequest, text};
use crate::worktree::{Publication, Workspace};

pub(crate) struct Opening {
    pub gh: Gh,
    pub workspace: Workspace,
    /// What the job was for, as the first line of a commit message.
    pub subject: String,
    pub is_draft: bool,
    /// The address of the open one that the job is known to have.
    pub known: Option<String>,
    pub env: Env,
    pub umask: u32,
}

impl Opening {
    /// Also returns what to tell the user.
    pub(crate) fn run(self) -> Result<(PullRequest, String), String> {
        let publication = Publication::plan(&self.workspace, &self.env, self.umask)?;
        // This comes first, so that nothing is committed or pushed while gh cannot work.
        let lookups: Vec<_> = [Lookup::Branch(publication.branch())]
            .into_iter()
            .chain(self.known.map(Lookup::Url))
            .collect();
        let before = statuses(&self.gh, &lookups)?;
        let found: Vec<_> = before.found.into_iter().collect::<Result<_, _>>()?;
        let open = found.into_iter().flatten().find(PullRequest::is_open);
        let pushed = publication.push(&self.subject)?;
        if let Some(open) = open {
            if open.commit == pushed.commit {
                let remark = format!("#{} is open, and has all of its work", open.number);
                return Ok((open, remark));
            }
            let remark = format!("pushed to #{}, which is open", open.number);
            return Ok((
                PullRequest { commit: pushed.commit, tree: pushed.tree, checks: None, ..open },
                remark,
            ));
        }
        let (branch, base) = (publication.branch().name, publication.base());
        let fork =
            publication.remote_owner().filter(|owner| !owner.eq_ignore_ascii_case(&before.owner));
        let head = format!("--head={}{branch}", fork.map(|owner| owner + ":").unwrap_or_default());
        let (title, body) = pushed.message.split_once('\n').unwrap_or((&pushed.message, ""));
        let (title, into) = (format!("--title={title}"), format!("--base={base}"));
        let mut args = vec!["pr", "create", &head, &into, &title, "--body-file=-"];
        args.extend(self.is_draft.then_some("--draft"));
        let not_opened =
            |why: String| format!("{branch} was pushed, but no pull request was opened: {why}");
        let said = self.gh.run(&args, body.trim()).map_err(|error| not_opened(error.into()))?;
        let url =
            text::line(String::from_utf8_lossy(&said).lines().next_back().unwrap_or_default());
        let number = url.rsplit('/').next().and_then(|number| number.parse().ok());
        let number = number
            .ok_or_else(|| format!("gh answered `{url}`, which is no pull request's address"))?;
        let request = PullRequest {
            number,
            url,
            draft: self.is_draft,
            base: base.into(),
            commit: pushed.commit,
            tree: pushed.tree,
            ..PullRequest::default()
        };
        Ok((request, format!("opened #{number}, for {base}")))
    }
}
