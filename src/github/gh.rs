//! Runs `gh`, and tells its failures apart.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use serde_json::Value;

use crate::job::{Env, text};
use crate::sys;

/// GitHub ends a query after 10 s. This leaves time for a large log on a slow line.
const LIMIT: Duration = Duration::from_secs(60);

/// What gh exits with when it has no login.
const NO_LOGIN: i32 = 4;

/// These would colour its answers, or point it or its git at another repository.
const MISLEADING: [&str; 6] =
    ["GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "GH_REPO", "GIT_DIR", "GIT_WORK_TREE"];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum GhError {
    #[error("gh is not installed")]
    Missing,
    #[error("gh is logged out")]
    LoggedOut,
    #[error("gh is rate limited")]
    Limited,
    #[error("gh failed: {0}")]
    Other(String),
}

/// With the way out, which a row has no room for.
impl From<GhError> for String {
    fn from(error: GhError) -> Self {
        let advice = match error {
            GhError::Missing => "; pull requests need it, from https://cli.github.com",
            GhError::LoggedOut => "; run `gh auth login`",
            GhError::Limited => "; `gh api rate_limit` says until when",
            GhError::Other(_) => "",
        };
        format!("{error}{advice}")
    }
}

impl GhError {
    fn of(output: &Output) -> Self {
        let said = text::line(&String::from_utf8_lossy(&output.stderr));
        if output.status.code() == Some(NO_LOGIN) || said.contains("HTTP 401") {
            Self::LoggedOut
        } else if said.to_lowercase().contains("rate limit") {
            Self::Limited
        } else if said.is_empty() {
            Self::Other(output.status.to_string())
        } else {
            Self::Other(said.trim_start_matches("gh: ").into())
        }
    }
}

/// `gh` in the user's own checkout, whose remotes say which repository is meant.
#[derive(Clone)]
pub(crate) struct Gh {
    dir: PathBuf,
    env: Env,
    /// The flag that names a server. `GH_HOST` would have gh go on without a login.
    server: Option<String>,
}

impl Gh {
    pub(crate) fn new(checkout: &Path, env: &Env) -> Self {
        let mut env = env.clone();
        env.retain(|name, _| !MISLEADING.contains(&name.as_str()));
        env.extend(
            ["GH_PROMPT_DISABLED", "GH_NO_UPDATE_NOTIFIER"].map(|name| (name.into(), "1".into())),
        );
        Self {
            dir: if checkout.is_dir() { checkout } else { Path::new("/") }.into(),
            env,
            server: None,
        }
    }

    /// The same for `gh api` on the server that has this page.
    pub(super) fn at(&self, url: &str) -> Self {
        Self {
            server: url.split('/').nth(2).map(|host| format!("--hostname={host}")),
            ..self.clone()
        }
    }

    fn output(&self, args: &[&str], input: &str) -> Result<Output, GhError> {
        let mut command = Command::new("gh");
        command.args(args).args(&self.server).current_dir(&self.dir).env_clear().envs(&self.env);
        sys::output_within(&mut command, input.as_bytes(), LIMIT).map_err(|error| {
            match error.kind() {
                ErrorKind::NotFound => GhError::Missing,
                _ => GhError::Other(error.to_string()),
            }
        })
    }

    pub(super) fn run(&self, args: &[&str], input: &str) -> Result<Vec<u8>, GhError> {
        let output = self.output(args, input)?;
        if output.status.success() { Ok(output.stdout) } else { Err(GhError::of(&output)) }
    }

    /// The data of a query, in which a part that has failed is null. It declares the `variables`,
    /// each a name, a type and a value, and has `$owner` and `$name` if it uses them.
    pub(super) fn query(
        &self,
        operation: &str,
        variables: &[(String, &str, &str)],
        body: &str,
    ) -> Result<Value, GhError> {
        let mut declared: Vec<_> =
            variables.iter().map(|(name, kind, _)| format!("${name}: {kind}")).collect();
        let mut fields: Vec<_> = variables
            .iter()
            .map(|(name, _, value)| format!("--raw-field={name}={value}"))
            .collect();
        if body.contains("$owner") {
            declared.push("$owner: String!, $name: String!".into());
            fields.extend(["--field=owner={owner}".into(), "--field=name={repo}".into()]);
        }
        fields.push(format!("--raw-field=query=query {operation}({}) {body}", declared.join(", ")));
        let args: Vec<_> =
            ["api", "graphql"].into_iter().chain(fields.iter().map(|it| &**it)).collect();
        let output = self.output(&args, "")?;
        let mut answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        match answer.get_mut("data").map(Value::take) {
            Some(data @ Value::Object(_)) => Ok(data),
            _ if output.status.success() => Err(GhError::Other("its answer cannot be read".into())),
            _ => Err(GhError::of(&output)),
        }
    }

    /// These fields of the pull request at an address.
    pub(super) fn query_one(
        &self,
        operation: &str,
        url: &str,
        fields: &str,
    ) -> Result<Value, GhError> {
        let body = format!("{{ resource(url: $url) {{ ... on PullRequest {{ {fields} }} }} }}");
        let mut data = self.at(url).query(operation, &[("url".into(), "URI!", url)], &body)?;
        Some(data["resource"].take()).filter(Value::is_object).ok_or_else(not_found)
    }
}

pub(super) fn not_found() -> GhError {
    GhError::Other("GitHub does not show it to this login".into())
}

/// The items of one of GitHub's lists.
pub(super) fn nodes(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list["nodes"].as_array().into_iter().flatten()
}

/// A field's text, or none.
pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
