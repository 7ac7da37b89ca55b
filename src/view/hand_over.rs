//! The form that chooses which job gets another's last answer.

use super::job_list::JobList;
use super::job_row::is_plain_terminal;
use super::picker::{Item, Picker};
use crate::job::{Ability, JobId, Row};

#[derive(Clone, Copy)]
pub(super) enum Recipient {
    NewJob,
    Job(JobId),
}

pub(super) struct HandOver {
    picker: Picker<Recipient>,
    text: String,
}

impl HandOver {
    pub(super) fn new(from: &Row, answer: &str, list: &JobList) -> Self {
        let takes_it = |row: &Row| {
            row.id != from.id && row.can(Ability::Reply) && !row.archived && !is_plain_terminal(row)
        };
        let mut rows: Vec<_> = list.all().filter(|row| takes_it(row)).collect();
        rows.sort_by_cached_key(|row| row.urgency());
        let new_job =
            Item { value: Recipient::NewJob, label: "A new job".into(), note: String::new() };
        let jobs = rows.into_iter().map(|row| Item {
            value: Recipient::Job(row.id),
            label: row.title.clone(),
            note: format!("{} · {}", row.agent, row.state.label()),
        });
        let title = format!("Hand the answer of {} to", from.name);
        // The opening words also keep an answer that starts with `!` or `/` from being run.
        let text = format!("The job {} answered:\n\n{}\n\n", from.name, answer.trim_end());
        Self { picker: Picker::new(title, [new_job].into_iter().chain(jobs).collect()), text }
    }

    pub(super) fn picker(&self) -> &Picker<Recipient> {
        &self.picker
    }

    pub(super) fn picker_mut(&mut self) -> &mut Picker<Recipient> {
        &mut self.picker
    }

    /// What goes in the recipient's text box, for the user to add to and send.
    pub(super) fn text(&self) -> &str {
        &self.text
    }
}
