//! Dialogs: noticing one, reading it, and answering it.
//!
//! An agent has a dialog open when it reports one, or when it rests and shows anything but its
//! input box. Enter is pressed only once the screen shows the wanted option selected, and an answer
//! succeeds only once its dialog has been seen to go.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use super::OrderResult;
use super::answer::{Answer, Field, Step};
use super::input::InputState;
use super::outputs::Outputs;
use super::reports::Reports;
use super::snapshot::{DIALOG_ROWS, Focus, QUIET, SETTLED, Snapshot};
use crate::agents::{self, Adapter};
use crate::job::{Dialog, DialogKind, Filling, Size, text};
use crate::terminal::reading::{self, Menu};
use crate::terminal::{Reported, Screen};

pub(super) const ESCAPE: &str = "\x1b";

/// How long a menu that was not reported must stand before it counts, and not as a redraw.
const MENU_PATIENCE: Duration = Duration::from_millis(100);

/// How long a dialog gets to draw options that can be read. One agent waits a second after a key.
const OPTIONS_PATIENCE: Duration = Duration::from_millis(1800);

/// How long an agent that says it is ready gets to show its input box for the first time.
const INPUT_PATIENCE: Duration = Duration::from_secs(4);

/// How long a dialog gets to move its selection, or to close once it is answered.
const ANSWER_PATIENCE: Duration = Duration::from_secs(5);

const UNKNOWN_INPUT: &str =
    "roost does not know this input box, so it types nothing; attach, or see `roost doctor`";
const NO_REPORTS: &str = "it sends no status reports, so roost types nothing";
const GONE: &str = "that dialog has gone or changed; nothing was picked";
const SAME_AGAIN: &str = "Enter was pressed, and a dialog that looks the same is open; it may be \
                          the next one, so look at it before you answer again";
const STAYS: &str = "the dialog is still open; answer it again, or attach";

/// What an agent has reported of a dialog.
#[derive(PartialEq, Eq)]
struct DialogReport {
    kind: DialogKind,
    message: Option<String>,
}

/// What has been read of a dialog off the screen.
struct ReadDialog {
    dialog: Dialog,
    /// As the screen shows it now, with what an answer has filled in so far.
    menu: Menu,
}

struct OpenDialog {
    since: Instant,
    /// When its words last changed, as at a form's next question.
    changed: Instant,
    report: Option<DialogReport>,
    /// Set once its words have been drawn.
    read: Option<ReadDialog>,
}

impl OpenDialog {
    fn new(report: Option<DialogReport>, now: Instant) -> Self {
        Self { since: now, changed: now, report, read: None }
    }
}

enum AnswerStep {
    Selecting(Answer),
    Declining,
    /// The key that closes the dialog has been pressed.
    Closing(ClosingKey),
}

#[derive(Clone, Copy)]
enum ClosingKey {
    Enter,
    Escape,
}

struct PendingAnswer {
    /// The id of the dialog that it is for.
    dialog: Option<String>,
    step: AnswerStep,
    deadline: Instant,
    /// Whether someone waits to hear the result.
    is_awaited: bool,
}

pub(super) struct Dialogs {
    adapter: Option<&'static dyn Adapter>,
    pid: u32,
    advice_if_silent: Option<String>,
    /// Counts dialogs, so that two with the same words have different ids.
    count: u32,
    open: Option<OpenDialog>,
    answer: Option<PendingAnswer>,
    /// The result of an answer whose dialog went between two looks.
    result: Option<OrderResult>,
    has_seen_input: bool,
    is_unsupported: bool,
    /// The size that the worker had before it was given more room for a dialog.
    own_size: Option<Size>,
}

impl Dialogs {
    pub(super) fn new(
        adapter: Option<&'static dyn Adapter>,
        pid: u32,
        advice_if_silent: Option<String>,
    ) -> Self {
        Self {
            adapter,
            pid,
            advice_if_silent,
            count: 0,
            open: None,
            answer: None,
            result: None,
            has_seen_input: false,
            is_unsupported: false,
            own_size: None,
        }
    }

    /// The dialog as the supervisor is told of it.
    pub(super) fn shown(&self) -> Option<&Dialog> {
        self.open.as_ref()?.read.as_ref().map(|read| &read.dialog)
    }

    /// Whether one is surely open, though it may not have been read yet.
    pub(super) fn is_open(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.report.is_some() || open.read.is_some())
    }

    /// The size for a worker that nobody looks at, while a dialog has made it taller and just after.
    pub(super) fn window(&self) -> Option<Size> {
        self.own_size
            .map(|own| if self.open.is_some() { Size { rows: DIALOG_ROWS, ..own } } else { own })
    }

    pub(super) fn is_answering(&self) -> bool {
        self.answer.is_some()
    }

    /// Whether an option is to be picked. An input box can keep the keyboard while it holds text.
    pub(super) fn needs_keyboard(&self) -> bool {
        self.answer.as_ref().is_some_and(|answer| matches!(answer.step, AnswerStep::Selecting(_)))
    }

    pub(super) fn is_unsupported(&self) -> bool {
        self.is_unsupported && self.shown().is_some()
    }

    /// Starts to pick an option of that dialog, or with none to decline it.
    pub(super) fn answer(
        &mut self,
        id: &str,
        option: Option<usize>,
        mut filling: Filling,
        now: Instant,
    ) -> OrderResult {
        let dialog = self.shown().filter(|dialog| dialog.id == id && self.answer.is_none());
        let dialog = dialog.ok_or("that dialog has gone or changed; nothing was typed")?;
        let field = agents::text_option(self.adapter, &dialog.options);
        let field = field.map(|(option, entry)| Field { option, entry });
        // On a line of its own, the text could be read back as an option.
        let one_line = |text: String| {
            agents::clean(self.adapter, &text).split_whitespace().collect::<Vec<_>>().join(" ")
        };
        filling.text = filling.text.map(one_line);
        let step = option.map_or(AnswerStep::Declining, |option| {
            AnswerStep::Selecting(Answer::new(option, filling, field))
        });
        self.begin(step, true, now);
        Ok(())
    }

    /// Declines whatever is open, for an interrupt. A dialog can take more than one Esc, as where
    /// the first only leaves its search field.
    pub(super) fn dismiss(&mut self, may_repeat: bool, now: Instant) {
        let was_pressed =
            |last: &PendingAnswer| !last.is_awaited && matches!(last.step, AnswerStep::Closing(_));
        let is_free = self.answer.as_ref().is_none_or(|last| may_repeat && was_pressed(last));
        if is_free && !self.is_unsupported() {
            self.begin(AnswerStep::Declining, false, now);
        }
    }

    fn begin(&mut self, step: AnswerStep, is_awaited: bool, now: Instant) {
        let dialog = self.shown().map(|dialog| dialog.id.clone());
        let deadline = now + self.guard() + ANSWER_PATIENCE;
        self.answer = Some(PendingAnswer { dialog, step, deadline, is_awaited });
    }

    pub(super) fn disown_answer(&mut self) {
        self.answer = None;
        self.result = None;
    }

    fn guard(&self) -> Duration {
        self.adapter.map_or(Duration::ZERO, |adapter| adapter.info().editor.dialog_guard)
    }

    /// Notes that the dialog has gone, and returns what that means for an awaited answer.
    pub(super) fn close(&mut self) -> Option<OrderResult> {
        self.open = None;
        self.finish_answer();
        self.result.take()
    }

    fn finish_answer(&mut self) {
        if let Some(answer) = self.answer.take().filter(|answer| answer.is_awaited) {
            self.result = Some(if matches!(answer.step, AnswerStep::Closing(_)) {
                Ok(())
            } else {
                Err(GONE)
            });
        }
    }

    fn reopen(&mut self, open: Option<OpenDialog>) {
        self.count += 1;
        self.open = open;
        self.finish_answer();
    }

    pub(super) fn note_report(&mut self, reports: &Reports, now: Instant) {
        let report = match reports.state() {
            Some(Reported::Blocked(kind)) => {
                Some(DialogReport { kind, message: reports.message().map(String::from) })
            }
            _ => None,
        };
        let stands = match &self.open {
            Some(open) => open.report == report && (report.is_some() || reports.is_at_prompt()),
            None => report.is_none(),
        };
        if !stands {
            self.reopen(report.map(|report| OpenDialog::new(Some(report), now)));
        }
    }

    /// Reads the dialog that is open, and takes the next step of an answer to it.
    pub(super) fn follow(
        &mut self,
        snapshot: &Snapshot,
        reports: &Reports,
        screen: &mut Screen,
        input: &mut InputState,
        out: &mut Outputs,
    ) -> Option<OrderResult> {
        self.has_seen_input |= snapshot.is_on_input();
        self.note_report(reports, snapshot.now);
        self.own_size
            .take_if(|own| snapshot.is_attached || self.open.is_none() && *own == snapshot.size);
        match &self.open {
            None if snapshot.is_at_prompt && snapshot.focus == Focus::Elsewhere => {
                self.reopen(Some(OpenDialog::new(None, snapshot.now)));
            }
            Some(OpenDialog { report: None, .. }) if snapshot.is_on_input() => self.reopen(None),
            _ => {}
        }
        if snapshot.focus != Focus::Drawing {
            self.read(snapshot, reports, screen, out);
            self.go_on_answering(snapshot, input, out);
        }
        if let Some(answer) =
            self.answer.take_if(|answer| out.has_come(answer.deadline, snapshot.now))
        {
            let was_confirmed = matches!(answer.step, AnswerStep::Closing(ClosingKey::Enter));
            self.result =
                answer.is_awaited.then_some(Err(if was_confirmed { SAME_AGAIN } else { STAYS }));
            // What is open may be another dialog, which an answer for this one must not reach.
            self.count += u32::from(was_confirmed);
            out.look_at(snapshot.now + QUIET);
        }
        self.result.take()
    }

    fn read(
        &mut self,
        snapshot: &Snapshot,
        reports: &Reports,
        screen: &mut Screen,
        out: &mut Outputs,
    ) {
        let Some(open) = &self.open else { return };
        if snapshot.quiet < QUIET && snapshot.now < open.since + SETTLED {
            return out.look_at(snapshot.now + QUIET);
        }
        let rows = screen.rows();
        let can_grow = open.report.is_some() && self.adapter.is_some() && !snapshot.is_attached;
        if can_grow && snapshot.size.rows < DIALOG_ROWS && reading::is_cut_off(&rows) {
            self.own_size.get_or_insert(snapshot.size);
            return out.look_at(snapshot.now + QUIET);
        }
        let menu = self.menu_in(&rows, open, snapshot);
        let is_unknown_input = open.report.is_none() && !self.has_seen_input;
        let patience = match (menu.options.is_empty(), &open.report) {
            (true, _) if is_unknown_input => INPUT_PATIENCE,
            (true, _) => OPTIONS_PATIENCE,
            (false, None) => MENU_PATIENCE,
            (false, Some(_)) => Duration::ZERO,
        };
        if !out.has_come(open.since + patience, snapshot.now) {
            return;
        }
        // Options that vanish are a dialog on its way out, unless that lasts.
        let had_options = self.shown().is_some_and(|dialog| !dialog.options.is_empty());
        if had_options && menu.options.is_empty() && snapshot.quiet < SETTLED {
            return out.look_at(snapshot.now + QUIET);
        }
        let limitation = if menu.options.is_empty() && is_unknown_input {
            Some(UNKNOWN_INPUT.to_owned())
        } else if reports.is_silent() && snapshot.input_box().is_some() {
            let advice =
                self.advice_if_silent.as_deref().unwrap_or("attach, or see `roost doctor`");
            Some(format!("{NO_REPORTS}; {advice}"))
        } else {
            None
        };
        self.is_unsupported = limitation.is_some();
        let dialog = match &open.read {
            Some(read) if self.is_being_answered(&read.menu, &menu) => read.dialog.clone(),
            _ => self.describe(open, &menu, limitation.as_deref()),
        };
        let has_changed = self.shown().is_some_and(|shown| shown.id != dialog.id);
        let Some(open) = &mut self.open else { return };
        open.read = Some(ReadDialog { dialog, menu });
        // One dialog can follow another with no report between them.
        if has_changed {
            open.changed = snapshot.now;
            self.finish_answer();
        }
    }

    fn menu_in(&self, rows: &[String], open: &OpenDialog, snapshot: &Snapshot) -> Menu {
        if let Some(input) = snapshot.input_box() {
            let above = reading::menu_without_focus(&rows[..input.rows.start.saturating_sub(1)]);
            // A box that has just been emptied keeps the keyboard for a moment longer.
            let has_lost_pointer = open.report.is_some() && reading::menu(rows).options.is_empty();
            if !input.text.is_empty() || has_lost_pointer && !above.options.is_empty() {
                return above;
            }
        }
        let has_notes = open.read.as_ref().is_some_and(|read| read.menu.notes.is_some());
        let may_have_notes = has_notes || self.selecting().is_some_and(Answer::uses_notes);
        let with_notes = may_have_notes.then(|| reading::menu_with_notes(rows));
        with_notes.flatten().unwrap_or_else(|| reading::menu(rows))
    }

    fn selecting(&self) -> Option<&Answer> {
        match &self.answer.as_ref()?.step {
            AnswerStep::Selecting(answer) => Some(answer),
            AnswerStep::Declining | AnswerStep::Closing(_) => None,
        }
    }

    /// Whether a dialog is the one that is being answered, though the answer has changed its words.
    fn is_being_answered(&self, before: &Menu, after: &Menu) -> bool {
        let is_unchanged = before.body == after.body && before.options == after.options;
        !after.options.is_empty()
            && self.answer.is_some()
            && self.selecting().map_or(is_unchanged, |answer| answer.explains(before, after))
    }

    fn describe(&self, open: &OpenDialog, menu: &Menu, limitation: Option<&str>) -> Dialog {
        let (kind, message) = match &open.report {
            Some(report) => (report.kind, report.message.as_deref()),
            None if limitation.is_some() => (DialogKind::Startup, None),
            None => (DialogKind::Question, None),
        };
        let mut tidied = menu.clone();
        let reworded = self.adapter.and_then(|adapter| adapter.tidy_dialog(&mut tidied));
        let reworded = reworded.map(|question| text::line(&question));
        let question = limitation.map(String::from).or(reworded).or_else(|| menu.question(message));
        let question = question.unwrap_or_else(|| match kind {
            DialogKind::Startup => "it waits for you before it starts".into(),
            _ => menu.title().unwrap_or("a dialog is open").into(),
        });
        // With no options to go by, the body is the whole screen, spinners and all.
        let words = (!menu.options.is_empty()).then_some((&menu.body, &menu.options));
        let mut hasher = DefaultHasher::new();
        (self.pid, self.count, message, words).hash(&mut hasher);
        let id = format!("{:016x}", hasher.finish());
        let Menu { body, options, ticked, notes, .. } = tidied;
        // More words would be added to notes that are there already.
        let field = agents::text_option(self.adapter, &options).filter(|_| notes.is_none());
        let text_option = field.map(|(option, _)| option + 1);
        Dialog { id, kind, question, body, options, multiple: !ticked.is_empty(), text_option }
    }

    fn go_on_answering(&mut self, snapshot: &Snapshot, input: &mut InputState, out: &mut Outputs) {
        let guard = self.guard();
        let Some(answer) = &mut self.answer else { return };
        let Some(open) = &self.open else { return };
        let read = open.read.as_ref();
        let is_same =
            answer.dialog.is_none() || read.map(|read| &read.dialog.id) == answer.dialog.as_ref();
        if !is_same || !out.has_come(open.changed + guard, snapshot.now) {
            return;
        }
        if snapshot.has_unread_input {
            return out.look_at(snapshot.now + QUIET);
        }
        match (&mut answer.step, read) {
            (AnswerStep::Closing(_), _) | (AnswerStep::Selecting(_), None) => {}
            (AnswerStep::Declining, _) => {
                out.send(ESCAPE);
                input.note_own_escape(snapshot.now);
                answer.step = AnswerStep::Closing(ClosingKey::Escape);
            }
            (AnswerStep::Selecting(selecting), Some(read)) => match selecting.next_step(&read.menu)
            {
                Step::Wait => {}
                Step::Press(keys) => out.send(keys),
                Step::Confirm => {
                    out.send("\r");
                    input.note_choice(snapshot.now);
                    answer.step = AnswerStep::Closing(ClosingKey::Enter);
                }
            },
        }
    }
}
