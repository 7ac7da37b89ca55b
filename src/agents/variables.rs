//! What a process's environment says of the agent that it runs as, or under.

use super::{ADAPTERS, Adapter};
use crate::job::{Env, is_listed};
use crate::sys::process::{self, WORKER_MARK};

/// The environment without what an agent sets for its tools. A job that a tool dispatches is not
/// inside that agent.
pub(crate) fn without_enclosing_agent(mut env: Env) -> Env {
    for info in ADAPTERS.iter().map(|adapter| adapter.info()) {
        let in_tool = env.contains_key(info.tool_variable);
        env.retain(|name, _| !is_listed(info.enclosing_variables, name));
        env.retain(|name, _| !(in_tool && is_listed(info.tool_settings, name)));
    }
    env
}

pub(crate) fn is_tool_environment(adapter: &dyn Adapter, env: &Env) -> bool {
    env.contains_key(adapter.info().tool_variable)
}

/// The environments that the agent itself may have, most likely first. A wrapper script can change
/// the one that roost gave it.
pub(crate) fn worker_environments(adapter: &dyn Adapter, worker: u32) -> Vec<Env> {
    let below = process::descendants(worker).into_iter().map(|info| info.process.pid);
    let in_session = below.filter(|&pid| process::session(pid) == Some(worker));
    let pids: Vec<_> = [worker].into_iter().chain(in_session).collect();
    let is_agents = |env: &Env| env.contains_key(WORKER_MARK) && !is_tool_environment(adapter, env);
    pids.into_iter().rev().map(process::environment).filter(is_agents).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn env(names: &[&str]) -> Env {
        names.iter().map(|name| (name.to_string(), "1".into())).collect()
    }

    #[test]
    fn an_enclosing_agent_is_left_out_and_the_users_settings_stay() {
        let own = ["CLAUDE_CONFIG_DIR", "NO_COLOR"];
        let inherited = ["CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION", "GIT_EDITOR"];
        assert_eq!(without_enclosing_agent(env(&[&own[..], &inherited].concat())), env(&own));
        assert_eq!(without_enclosing_agent(env(&["GIT_EDITOR"])), env(&["GIT_EDITOR"]));
    }
}
