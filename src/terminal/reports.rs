//! What a program says of itself: its status (OSC 7501) and how to resume it (OSC 7577).

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD_INDIFFERENT as BASE64;
use sha2::{Digest, Sha256};
use termstate_core::{Kind, Message, State};

use crate::job::{DialogKind, Resume, text};

/// The gist of all of a program's status records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub(crate) state: Option<Reported>,
    pub(crate) message: Option<String>,
    /// The title of a child record that is still at work.
    pub(crate) child: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reported {
    Idle,
    Working,
    Blocked(DialogKind),
    Done,
    Error,
}

#[derive(Default)]
pub(super) struct Records(termstate_store::Store);

impl Records {
    /// Takes the body of a status sequence. A query gives `None`, as does a broken report.
    pub(super) fn apply(&mut self, body: &[u8]) -> Option<Report> {
        let message = termstate_core::parse_body(body).ok()?;
        if matches!(message, Message::Feature(_)) {
            return None;
        }
        self.0.apply(&message);
        Some(self.report())
    }

    /// A shell's prompt is back, so what was working or blocked is over.
    pub(super) fn prompt_started(&mut self) -> Option<Report> {
        (!self.0.prompt_started().is_empty()).then(|| self.report())
    }

    pub(super) fn reset(&mut self) -> Option<Report> {
        (!self.0.reset().is_empty()).then(|| self.report())
    }

    fn report(&self) -> Report {
        // Whichever record is blocked, a key would go to its dialog.
        let blocked = self.0.iter().map(|(_, record)| record).find(|r| r.state == State::Blocked);
        let record = blocked.or(self.0.get(None));
        let child = self.0.iter().find_map(|(id, record)| {
            let id = id.filter(|_| record.state == State::Working)?;
            Some(text::line(record.title.as_deref().unwrap_or(id)))
        });
        Report {
            state: record.map(|record| match (record.state, record.kind) {
                (State::Idle, _) => Reported::Idle,
                (State::Working, _) => Reported::Working,
                (State::Done, _) => Reported::Done,
                (State::Error, _) => Reported::Error,
                (State::Blocked, Some(Kind::Permission)) => {
                    Reported::Blocked(DialogKind::Permission)
                }
                (State::Blocked, Some(Kind::Auth)) => Reported::Blocked(DialogKind::Auth),
                (State::Blocked, _) => Reported::Blocked(DialogKind::Question),
            }),
            message: record.and_then(|record| record.msg.as_deref()).map(text::plain),
            child,
        }
    }
}

/// A resume report whose signature is good.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ResumeReport {
    pub(crate) pid: u32,
    pub(crate) time: i64,
    /// `None` withdraws the last one.
    pub(crate) resume: Option<Resume>,
}

impl ResumeReport {
    /// Reads the body of the sequence, unless it is malformed, stale or not signed with `token`.
    pub(crate) fn verify(body: &str, token: &str, now: i64) -> Option<Self> {
        const MAX_SKEW_SECONDS: u64 = 60;
        let (signed, mac) = body.rsplit_once(":mac=")?;
        if text::hex(&Sha256::digest(format!("{signed}:{token}"))) != mac {
            return None;
        }
        let field = |name| signed.split(':').find_map(|f| f.strip_prefix(name)?.strip_prefix('='));
        let decode = |encoded: &str| String::from_utf8(BASE64.decode(encoded).ok()?).ok();
        let time: i64 = field("time")?.parse().ok()?;
        let resume = match field("clear") {
            Some("1") => None,
            _ => {
                let argv: Vec<_> = field("argv")?.split(',').map(decode).collect::<Option<_>>()?;
                let cwd = match field("cwd") {
                    Some(encoded) => Some(decode(encoded)?),
                    None => None,
                };
                let relative = !argv[0].starts_with('/') && argv[0].contains('/');
                if argv[0].is_empty()
                    || relative
                    || cwd.as_ref().is_some_and(|c| !c.starts_with('/'))
                {
                    return None;
                }
                Some(Resume { argv, cwd: cwd.map(Into::into) })
            }
        };
        let pid = field("pid")?.parse().ok()?;
        (time.abs_diff(now) <= MAX_SKEW_SECONDS).then_some(Self { pid, time, resume })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signed(body: &str) -> String {
        format!("{body}:mac={}", text::hex(&Sha256::digest(format!("{body}:token"))))
    }

    #[test]
    fn a_resume_report_needs_the_token_and_a_fresh_time() {
        let report = signed("pid=7:time=1000:argv=cGk=,LXM:cwd=L3g=");
        let resume = ResumeReport::verify(&report, "token", 1030).unwrap().resume.unwrap();
        assert_eq!(resume, Resume { argv: vec!["pi".into(), "-s".into()], cwd: Some("/x".into()) });
        assert_eq!(ResumeReport::verify(&report, "other", 1030), None);
        assert_eq!(ResumeReport::verify(&report, "token", 1100), None);
        let relative = signed("pid=7:time=1000:argv=Li9waQ==");
        assert_eq!(ResumeReport::verify(&relative, "token", 1000), None);
    }

    #[test]
    fn a_child_record_neither_ends_nor_fails_its_parent_but_can_block_it() {
        let mut records = Records::default();
        let mut state = |body: &str| records.apply(body.as_bytes()).unwrap().state;
        state("state=working");
        assert_eq!(state("state=error:id=helper"), Some(Reported::Working));
        let blocked = state("state=blocked:kind=permission:id=helper");
        assert_eq!(blocked, Some(Reported::Blocked(DialogKind::Permission)));
    }
}
