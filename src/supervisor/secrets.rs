//! What a new worker is given of its job's secrets, and which shell may stand in for lost ones.

use super::Supervisor;
use super::run::Environment;
use crate::job::{Doubt, Env, JobId, Sources, StartError};
use crate::lifecycle::StartConsent;

/// More than these do not fit on a row.
const MAX_NAMED: usize = 6;

/// What the supervisor holds in memory for one job.
#[derive(Default)]
pub(super) struct Secrets {
    /// Some or all are lost when both the supervisor and the host end, as at a reboot.
    pub known: Env,
    /// What the last start that was refused told the user.
    named: Vec<Doubt>,
}

impl Secrets {
    pub(super) fn new(known: Env) -> Self {
        Self { known, named: Vec::new() }
    }
}

fn describe(doubts: &[Doubt]) -> String {
    let named: Vec<_> =
        doubts.iter().take(MAX_NAMED).map(|doubt| doubt.description.as_str()).collect();
    let more = match doubts.len() - named.len() {
        0 => String::new(),
        count => format!(", and {count} more that `roost daemon logs` lists"),
    };
    format!("{}{more} since it was dispatched; respawn it to go on anyway", named.join(", "))
}

impl Supervisor {
    /// Takes a client's environment as the user's latest. A job's own stands in for no other's.
    pub(super) fn note_shell(&mut self, env: Env) {
        if !env.is_empty() && !env.contains_key(crate::host::JOB_VARIABLE) {
            self.shell = env;
        }
    }

    /// The user's latest shell with what the settings add for the job's agent, and that agent's
    /// arguments there.
    fn stand_ins(&self, id: JobId) -> (Env, Vec<String>) {
        let name = self.slots.get(&id).map(|slot| &slot.lifecycle.job().spec.agent);
        let agent = name.and_then(|name| self.settings.config.agents.get(name));
        let agent = agent.cloned().unwrap_or_default().expanded(std::env::home_dir().as_deref());
        let shell = self.shell.clone().into_iter().chain(agent.env).collect();
        (shell, [agent.args, agent.resume.unwrap_or_default()].concat())
    }

    /// The environment for a set-up or a check. It does without a secret that has been lost.
    pub(super) fn proven_environment(&self, id: JobId) -> Env {
        let (slot, (shell, configured)) = (&self.slots[&id], self.stand_ins(id));
        let sources = Sources { own: &slot.secrets.known, shell: &shell, configured: &configured };
        let sealed = self.database.store.environment(id).unwrap_or_default();
        sealed.proven(&sources, slot.lifecycle.job().spec.seed)
    }

    /// A new worker's environment, unless the user must first be told how it would differ.
    pub(super) fn environment_for(
        &mut self,
        id: JobId,
        consent: StartConsent,
    ) -> Result<Environment, StartError> {
        let unreadable = |error| StartError::Other(format!("cannot read its environment: {error}"));
        let mut sealed = self.database.store.environment(id).map_err(unreadable)?;
        let (shell, configured) = self.stand_ins(id);
        let slot =
            self.slots.get_mut(&id).ok_or(StartError::Other("it has been removed".into()))?;
        let (spec, secrets) = (&slot.lifecycle.job().spec, &mut slot.secrets);
        let sources = Sources { own: &secrets.known, shell: &shell, configured: &configured };
        let found = sealed.unseal(&sources, spec.seed);
        if !found.doubts.is_empty() {
            if !consent.accepts_changed_secrets || secrets.named != found.doubts {
                if found.doubts.len() > MAX_NAMED {
                    let all: Vec<_> =
                        found.doubts.iter().map(|doubt| &*doubt.description).collect();
                    tracing::info!("job {id}: {}", all.join(", "));
                }
                secrets.named = found.doubts;
                return Err(StartError::Other(describe(&secrets.named)));
            }
            sealed.accept(&found.secrets, spec.seed);
            self.database.store.set_environment(id, &sealed).map_err(unreadable)?;
        }
        *secrets = Secrets::new(found.secrets.clone());
        let newer_path = self.shell.get("PATH").cloned();
        Ok(Environment { env: sealed.with(&found.secrets), secrets: found.secrets, newer_path })
    }
}
