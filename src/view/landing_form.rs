//! What a landing will do, shown before it is asked for, with its commit message in the box.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::actions::{FormAction, FormOutcome};
use super::draw::{DrawContext, draw_lines, paragraph};
use super::event::ViewEffect;
use super::job_row::project_dir;
use super::text_box::TextBox;
use super::theme::{BOLD, DIM};
use crate::config::tilde;
use crate::job::{JobId, MergeKind, MergeOrder, Row, RowState, StepState, WorktreeStatus, text};
use crate::lifecycle::JobAction;
use crate::protocol::client::LandingPreview;

pub(super) struct LandingForm {
    row: Arc<Row>,
    /// The other marked jobs, each of which gets a form in its turn.
    rest: Vec<Arc<Row>>,
    /// Nothing can be landed before it has come.
    preview: Option<LandingPreview>,
    squashes: bool,
    message: TextBox,
    /// How many lines are scrolled off the top.
    scroll: usize,
}

impl LandingForm {
    /// `None` if there is no row.
    pub(super) fn new(mut rows: Vec<Arc<Row>>) -> Option<Self> {
        let row = (!rows.is_empty()).then(|| rows.remove(0))?;
        let message = TextBox::default();
        Some(Self { row, rest: rows, preview: None, squashes: false, message, scroll: 0 })
    }

    pub(super) fn job(&self) -> JobId {
        self.row.id
    }

    pub(super) fn text_box(&self) -> &TextBox {
        &self.message
    }

    /// Where no commit is made with a message, there is none to change.
    pub(super) fn edit(&mut self, change: impl FnOnce(&mut TextBox)) {
        if self.takes_message() {
            change(&mut self.message);
        }
    }

    pub(super) fn set_preview(&mut self, preview: LandingPreview) {
        if self.preview.is_none() {
            self.preview = Some(preview);
            self.message = TextBox::with(self.offered_message().unwrap_or_default());
        }
    }

    fn offered_message(&self) -> Option<&str> {
        let preview = self.preview.as_ref()?;
        if self.squashes { Some(&preview.squash_message) } else { preview.message.as_deref() }
    }

    pub(super) fn takes_message(&self) -> bool {
        self.offered_message().is_some()
    }

    fn target(&self) -> String {
        let target = self.row.worktree.as_ref().and_then(|tree| tree.target.as_deref());
        text::line(target.unwrap_or_default())
    }

    /// What Enter does, once it can.
    pub(super) fn confirm_label(&self) -> Option<String> {
        self.preview.as_ref().map(|_| format!("land on {}", self.target()))
    }

    /// What Tab does. A job that has made no commit lands as one either way.
    pub(super) fn choice_label(&self) -> Option<&'static str> {
        let has_commits = self.preview.as_ref().is_some_and(|preview| !preview.commits.is_empty());
        has_commits.then_some(if self.squashes { "keep its commits" } else { "squash" })
    }

    pub(super) fn perform(
        &mut self,
        action: FormAction,
        effects: &mut Vec<ViewEffect>,
    ) -> FormOutcome {
        let Some(preview) = &self.preview else {
            let is_cancel = action == FormAction::Cancel;
            return if is_cancel { FormOutcome::Close } else { FormOutcome::StayOpen };
        };
        let typed = self.message.text();
        match action {
            FormAction::Cancel => return FormOutcome::Close,
            FormAction::Move(lines) => {
                let most = preview.files.len() + preview.commits.len();
                self.scroll = self.scroll.saturating_add_signed(lines).min(most);
            }
            FormAction::Choose(_) => {
                let is_own = typed != self.offered_message().unwrap_or_default();
                self.squashes = !self.squashes;
                if !is_own {
                    self.message = TextBox::with(self.offered_message().unwrap_or_default());
                }
            }
            FormAction::Confirm if self.takes_message() && typed.trim().is_empty() => {
                return FormOutcome::Invalid("type a commit message".into());
            }
            FormAction::Confirm => {
                let order = MergeOrder {
                    kind: if self.squashes { MergeKind::Squash } else { MergeKind::Land },
                    message: self.takes_message().then_some(typed),
                    tree: Some(preview.tree.clone()),
                };
                effects.push(ViewEffect::act(self.job(), JobAction::Merge(order)));
                let Some(next) = Self::new(std::mem::take(&mut self.rest)) else {
                    return FormOutcome::Close;
                };
                *self = next;
                effects.push(ViewEffect::PreviewLanding(self.job()));
            }
        }
        FormOutcome::StayOpen
    }

    /// What the user should know before they go on.
    fn warnings(&self) -> impl Iterator<Item = &'static str> {
        let tree = self.row.worktree.as_ref();
        let conflicts = tree.is_some_and(|tree| tree.status == WorktreeStatus::Conflicts);
        let has_failed = tree.is_some_and(|tree| tree.check == Some(StepState::Failed));
        let has_comments = self.preview.as_ref().is_some_and(|preview| preview.has_unsent_comments);
        let warnings = [
            (has_comments, "You have comments on it that you have not sent."),
            (conflicts, "It conflicts, so it will not land yet: the conflict goes to its agent."),
            (has_failed, "Its check has failed. It lands only if that passes now."),
        ];
        warnings.into_iter().filter_map(|(holds, warning)| holds.then_some(warning))
    }

    fn details(&self, preview: &LandingPreview, context: &DrawContext<'_>) -> Vec<Line<'static>> {
        let commits = text::count(preview.commits.len(), "commit", "commits");
        let how = match (preview.commits.is_empty(), self.squashes, self.takes_message()) {
            (true, ..) => "As one commit, with the message below".into(),
            (false, true, _) => {
                format!("As one commit with the message below, in place of {commits}")
            }
            (false, false, true) => {
                format!("With its {commits}, and one more with the message below")
            }
            (false, false, false) => format!("With its {commits}"),
        };
        let mut lines = vec![Line::default(), Line::styled(how, BOLD)];
        lines.extend(preview.commits.iter().map(|it| Line::raw(format!("  {}", text::line(it)))));
        let files = text::count(preview.file_count, "file", "files");
        lines.extend([Line::default(), Line::styled(files, BOLD)]);
        lines.extend(preview.files.iter().map(|(added, removed, path)| {
            Line::from(vec![
                Span::styled(format!("  +{added:<5}"), context.theme.state(RowState::Done)),
                Span::styled(format!("-{removed:<5} "), context.theme.state(RowState::Failed)),
                Span::raw(text::line(path)),
            ])
        }));
        let more = preview.file_count - preview.files.len();
        lines.extend((more > 0).then(|| Line::styled(format!("  and {more} more"), DIM)));
        lines
    }

    pub(super) fn draw(&self, context: &DrawContext<'_>, area: Rect, buffer: &mut Buffer) {
        let (target, place) = (self.target(), tilde(project_dir(&self.row), context.home));
        let mut title = format!("Land {} on {target} in {place}", self.row.name);
        if !self.rest.is_empty() {
            title += &format!(", and then {} more", self.rest.len());
        }
        let steps = format!(
            "{target} is merged in and any check is run. Only then does {target} move. Nothing is pushed."
        );
        let mut lines = vec![Line::default()];
        lines.extend(paragraph(&title, BOLD, area));
        lines.extend(paragraph(&steps, DIM, area));
        for warning in self.warnings() {
            lines.extend(paragraph(warning, context.theme.state(RowState::NeedsInput), area));
        }
        let details = self.preview.iter().flat_map(|preview| self.details(preview, context));
        draw_lines(lines.into_iter().chain(details.skip(self.scroll)), area, buffer);
    }

    pub(super) fn draw_box(
        &self,
        context: &DrawContext<'_>,
        area: Rect,
        buffer: &mut Buffer,
    ) -> Option<Position> {
        if self.takes_message() {
            return self.message.draw_with_mark("✎", "The commit message", context, area, buffer);
        }
        let why =
            if self.preview.is_some() { "Its commits keep their messages" } else { "Reading…" };
        TextBox::default().draw_with_mark(" ", why, context, area, buffer);
        None
    }
}
