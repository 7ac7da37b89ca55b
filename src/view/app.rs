//! The view's state. It owns the components, and routes events, actions and drawing to them.
//!
//! Nothing here does I/O or reads the clock. The driver calls [`App::update`] for each event, then
//! [`App::prepare_frame`], carries out each effect from [`App::next_effect`], and calls
//! [`App::draw`].

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use ratatui::style::{Color, Style};

use super::actions::{
    Action, ActionInputs, ActionTable, Direction, FormAction, FormOutcome, KeyUse,
};
use super::chat_picker::ChatPicker;
use super::conversation::LoadedDetail;
use super::drafts::Drafts;
use super::draw::{DrawContext, indent};
use super::empty_list::EmptyReason;
use super::event::{
    AnswerPurpose, ConnectionState, LatestRequest, RequestKind, ViewEffect, ViewEvent,
};
use super::footer::{Confirmation, Footer};
use super::group_reply::GroupReply;
use super::hand_over::{HandOver, Recipient};
use super::header::Header;
use super::help::Help;
use super::history::History;
use super::job_list::{Clicked, JobList};
use super::job_row::names;
use super::layout::{Areas, Body};
use super::mentions::{Mention, Mentions};
use super::options::OptionsForm;
use super::palette::palette;
use super::pane::Pane;
use super::picker::{Picked, Picker};
use super::preview::Preview;
use super::removals::Removals;
use super::rename::RenameForm;
use super::saved::SavedState;
use super::search::Search;
use super::task_box::TaskBox;
use super::text_box::TextBox;
use super::theme::Theme;
use crate::client::Done;
use crate::client::console::ConsoleEvent;
use crate::config::{Config, Key, KeyAction};
use crate::job::{Ability, Event, JobId, Row, RowState, Size, text};
use crate::lifecycle::{JobAction, Now};
use crate::terminal::keys::Mouse;

/// How many rows one notch of the mouse wheel scrolls.
const WHEEL_ROWS: isize = 3;

/// Which component has the keyboard. One that lives only while it does is held here.
pub(super) enum Mode {
    List,
    Peek(JobId),
    Search,
    Rename(Box<RenameForm>),
    Options(Box<OptionsForm>),
    ChatPicker(ChatPicker),
    Help(Help),
    Palette(Box<Picker<KeyAction>>),
    GroupReply(Box<GroupReply>),
    HandOver(Box<HandOver>),
}

/// What the view learns of its surroundings when it starts.
pub(super) struct Startup {
    pub(super) cwd: PathBuf,
    /// The checkout that `cwd` is in.
    pub(super) project: PathBuf,
    pub(super) home: Option<PathBuf>,
    /// The shell that runs a `!` command.
    pub(super) shell: String,
    pub(super) saved: SavedState,
    pub(super) theme: Theme,
    pub(super) size: Size,
}

pub(super) struct App {
    config: Config,
    home: Option<PathBuf>,
    theme: Theme,
    size: Size,
    now: Now,
    connection: ConnectionState,
    /// Whether the terminal's window has the focus.
    is_focused: bool,

    mode: Mode,
    /// What the open form returns to.
    covered: Option<Mode>,
    list: JobList,
    /// That of the current job, if there is one.
    pane: Option<Pane>,
    preview: Preview,
    task_box: TaskBox,
    drafts: Drafts,
    /// Present while the word at the cursor starts with `@`.
    mentions: Option<Mentions>,
    history: History,
    search: Search,
    footer: Footer,
    removals: Removals,

    /// These fill the pane. They are kept here because a request can outlive its pane.
    detail_request: LatestRequest,
    colour_request: LatestRequest,
    effects: Vec<ViewEffect>,
}

// What the driver calls.
impl App {
    pub(super) fn new(startup: Startup, now: Now) -> Self {
        Self {
            config: Config::default(),
            home: startup.home,
            theme: startup.theme,
            size: startup.size,
            now,
            connection: ConnectionState::Connecting,
            is_focused: true,
            mode: Mode::List,
            covered: None,
            list: JobList::new(startup.saved.list, startup.project.clone()),
            pane: None,
            preview: Preview::default(),
            task_box: TaskBox::new(
                startup.cwd,
                startup.project,
                startup.shell,
                startup.saved.projects,
            ),
            drafts: Drafts::default(),
            mentions: None,
            history: History::default(),
            search: Search::default(),
            footer: Footer::default(),
            removals: Removals::default(),
            detail_request: LatestRequest::default(),
            colour_request: LatestRequest::default(),
            effects: Vec::new(),
        }
    }

    pub(super) fn update(&mut self, event: ViewEvent, now: Now) {
        self.now = now;
        match event {
            ViewEvent::Console(event) => self.on_console(event),
            ViewEvent::Connection(state) => {
                self.connection = state;
                self.list.abandon_listing();
            }
            ViewEvent::Rows(rows) => {
                self.connection = ConnectionState::Connected;
                self.list.add_to_listing(rows);
            }
            ViewEvent::Listed => {
                self.connection = ConnectionState::Connected;
                self.list.finish_listing();
                self.detail_request.set_wanted(true);
            }
            ViewEvent::Changed(row) => self.on_row_changed(row),
            ViewEvent::Removed(job) => {
                self.list.remove(job);
                // A half-written reply is kept where it can be recalled.
                self.history.add(self.drafts.remove(job).unwrap_or_default());
            }
            ViewEvent::JobEvent { event, watched } => {
                if !watched {
                    self.notify(&event);
                }
            }
            ViewEvent::Response { to, result: Ok(done) } => self.on_success(to, *done),
            ViewEvent::Response { to, result: Err(why) } => self.on_failure(to, why),
            ViewEvent::Detail(detail) => {
                self.detail_request.finish();
                if let Some(detail) = detail {
                    self.on_detail(*detail);
                }
            }
            ViewEvent::Coloured(conversation, coloured) => {
                self.colour_request.finish();
                if let Some(pane) = &mut self.pane {
                    pane.set_colours(&conversation, coloured);
                }
            }
            ViewEvent::Answer { job, purpose, text } => self.on_answer(job, purpose, text),
            ViewEvent::Hits { query, hits } => {
                self.detail_request.set_wanted(true);
                if let Err(why) = self.search.on_hits(&query, hits, &mut self.list) {
                    self.footer.show_error(why);
                }
            }
            ViewEvent::Screen(screen) => self.preview.set(screen),
            ViewEvent::Diff(job, diff) => {
                if let Some(pane) = self.pane_of(job) {
                    pane.set_diff(diff);
                }
            }
            ViewEvent::Prompts(prompts) => self.history.add_older(prompts),
            ViewEvent::Paths { typed, found } => {
                if let Mode::Options(form) = &mut self.mode {
                    form.add_paths(&typed, found);
                } else if let Some(mentions) = &mut self.mentions {
                    mentions.add_paths(&typed, found);
                }
            }
            ViewEvent::Chats(chats) => {
                if let Mode::ChatPicker(picker) = &mut self.mode {
                    picker.set_chats(chats);
                }
            }
            ViewEvent::Edited(text) => self.edit(|text_box| *text_box = TextBox::with(&text)),
            ViewEvent::Settings { config, default_agent } => {
                self.task_box.on_settings(&self.config, &config, default_agent);
                self.config = *config;
            }
            ViewEvent::Error(why) => {
                if matches!(&self.mode, Mode::ChatPicker(picker) if picker.is_loading()) {
                    self.close_form();
                }
                self.footer.show_error(why);
            }
            ViewEvent::Tick => {}
        }
    }

    /// Lays the view out and starts the requests that are due. Keys that arrive within one frame
    /// therefore cause one search.
    pub(super) fn prepare_frame(&mut self) {
        self.effects.extend(self.removals.take_due(self.now.steady));
        self.lay_out();
        if self.connection != ConnectionState::Connected {
            return;
        }
        if let Some(pane) = self.pane.as_ref().filter(|_| self.shows_pane()) {
            if self.detail_request.try_start() {
                let query = self.search.text_box().text();
                self.effects.push(ViewEffect::LoadDetail { job: pane.job(), query });
            }
            self.colour_request.set_wanted(pane.uncoloured().is_some());
            if self.colour_request.try_start() {
                self.effects.extend(pane.uncoloured().cloned().map(ViewEffect::Colour));
            }
        }
        self.effects.extend(self.search.start_request());
    }

    pub(super) fn has_effects(&self) -> bool {
        !self.effects.is_empty()
    }

    /// Takes the oldest effect that has not been carried out.
    pub(super) fn next_effect(&mut self) -> Option<ViewEffect> {
        self.has_effects().then(|| self.effects.remove(0))
    }

    /// Draws the view, and returns where the terminal's cursor belongs.
    pub(super) fn draw(&self, buffer: &mut Buffer) -> Option<Position> {
        let areas = self.areas();
        let context = DrawContext {
            theme: self.theme,
            keys: &self.config.keys,
            home: self.home.as_deref(),
            now: self.now.wall,
        };
        areas.draw_rule(buffer);
        self.draw_body(&context, &areas, buffer);
        if let Some(mentions) = &self.mentions {
            mentions.draw(&context, areas.body, buffer);
        }
        let header = Header {
            connection: self.connection,
            list: &self.list,
            search: &self.search,
            next_job: self.task_box.next_job(),
        };
        header.draw(&context, &areas, buffer);
        let cursor = match &self.mode {
            Mode::List => self.task_box.draw(&context, areas.input, buffer),
            Mode::Peek(_) => self
                .current_job()
                .and_then(|row| self.drafts.draw(row, &context, areas.input, buffer)),
            Mode::Search => self.search.draw(&context, areas.input, buffer),
            Mode::GroupReply(form) => form.draw(&context, areas.input, buffer),
            Mode::Palette(picker) => picker.text_box().draw_with_mark(
                ":",
                "An action's name",
                &context,
                areas.input,
                buffer,
            ),
            Mode::Rename(form) => form.draw(&context, areas.input, buffer),
            Mode::Options(form) => form.draw(&context, indent(areas.body, 2), buffer),
            Mode::HandOver(form) => form.picker().text_box().draw_with_mark(
                "→",
                "A job's name",
                &context,
                areas.input,
                buffer,
            ),
            Mode::ChatPicker(_) | Mode::Help(_) => None,
        };
        self.footer.draw(self.actions().hints(), &context, indent(areas.footer, 1), buffer);
        if self.theme.no_colour() {
            buffer.set_style(buffer.area, Style::new().fg(Color::Reset).bg(Color::Reset));
        }
        cursor
    }

    /// When the screen will next change by itself, for a spinner, an age or a notice.
    pub(super) fn deadline(&self) -> Option<Instant> {
        let height = self.areas().list.height.into();
        let wait = self.list.time_to_next_change(height, self.now.wall, self.connection);
        [wait.map(|wait| self.now.steady + wait), self.footer.deadline(), self.removals.deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    /// The job whose screen is on show.
    pub(super) fn previewed_job(&self) -> Option<&Arc<Row>> {
        let is_shown = self.shows_pane() && self.pane.as_ref().is_some_and(Pane::shows_screen);
        self.current_job().filter(|_| is_shown)
    }

    pub(super) fn config(&self) -> &Config {
        &self.config
    }

    pub(super) fn size(&self) -> Size {
        self.size
    }

    /// Whether there is an agent to give the next task to.
    pub(super) fn has_agent(&self) -> bool {
        self.task_box.next_job().agent.is_some()
    }

    pub(super) fn jobs_needing_input(&self) -> usize {
        self.list.counts().needs_input
    }

    /// What each key does now.
    pub(super) fn actions(&self) -> ActionTable<'_> {
        ActionTable::new(&ActionInputs {
            config: &self.config,
            home: self.home.as_deref(),
            mode: &self.mode,
            job: self.current_job(),
            list: &self.list,
            pane: self.pane.as_ref(),
            search: &self.search,
            task_box: &self.task_box,
            drafts: &self.drafts,
            mentions: self.mentions.as_ref(),
            can_undo: self.removals.deadline().is_some(),
        })
    }
}

// Events from the supervisor.
impl App {
    fn on_row_changed(&mut self, row: Arc<Row>) {
        self.drafts.on_row_changed(&row);
        self.search.on_row_changed(&row, &mut self.list);
        if let Some(pane) = self.pane_of(row.id) {
            let reload = pane.on_row_changed(&row);
            self.effects.extend(reload);
            self.detail_request.set_wanted(true);
        }
        self.list.put(row);
    }

    /// Alerts the user to an event, unless they are looking at its job.
    fn notify(&mut self, event: &Event) {
        let is_looking = self.is_focused && self.peeked_job() == Some(event.job);
        if !is_looking && let Some(alert) = event.kind.alert() {
            let title = format!("{} {alert}", event.name);
            self.effects.push(ViewEffect::Notify { title, text: event.text.clone() });
        }
    }

    fn on_detail(&mut self, loaded: LoadedDetail) {
        let job = loaded.detail.row.id;
        let has_news = loaded.detail.row.unread || !loaded.detail.unseen.is_empty();
        let is_peeking = self.peeked_job() == Some(job);
        let Some(pane) = self.pane_of(job) else { return };
        pane.set_detail(loaded, is_peeking);
        if has_news && is_peeking && self.is_focused {
            self.effects.push(ViewEffect::act_silently(job, JobAction::Seen));
        }
    }

    fn on_answer(&mut self, job: JobId, purpose: AnswerPurpose, answer: Option<String>) {
        let Some(row) = self.list.get(job) else { return };
        let Some(answer) = answer else {
            return self.footer.show_error(format!("{} has given no answer yet", row.name));
        };
        match purpose {
            AnswerPurpose::Copy => {
                let lines = text::count(answer.lines().count(), "line", "lines");
                self.footer
                    .show(format!("sent {lines} to the terminal's clipboard"), self.now.steady);
                self.effects.push(ViewEffect::Copy(answer));
            }
            AnswerPurpose::HandOver => {
                // A form that was opened while the answer loaded is left alone.
                if matches!(self.mode, Mode::List | Mode::Peek(_)) {
                    self.open_form(Mode::HandOver(Box::new(HandOver::new(
                        row, &answer, &self.list,
                    ))));
                }
            }
        }
    }

    fn on_success(&mut self, request: RequestKind, Done { row, remark }: Done) {
        match request {
            RequestKind::Dispatch { .. } | RequestKind::Follow => {
                if matches!(self.mode, Mode::List) {
                    self.list.select(row.id);
                }
                // The subscription may already have brought a newer row.
                if self.list.get(row.id).is_none() {
                    self.list.put(row.into());
                }
            }
            RequestKind::Reply { .. } => {
                let notice = match row.wait_reason {
                    Some(reason) => format!("stored · waiting for {}", reason.description()),
                    None => remark,
                };
                self.footer.show(notice, self.now.steady);
            }
            RequestKind::Withdraw { job, text } => self.drafts.restore(job, &text),
            RequestKind::Plain { notice } => {
                self.footer.show_result(notice, remark, self.now.steady)
            }
            RequestKind::Remove { name, .. } => {
                self.footer.show_result(format!("removed {name}"), remark, self.now.steady)
            }
            RequestKind::Silent => {}
        }
    }

    fn on_failure(&mut self, request: RequestKind, why: String) {
        match request {
            RequestKind::Silent => return,
            RequestKind::Remove { job, .. } => self.list.unhide(job),
            RequestKind::Dispatch { text } => self.task_box.text_box_mut().prepend(&text),
            RequestKind::Reply { job, text } => self.drafts.restore(job, &text),
            RequestKind::Follow | RequestKind::Withdraw { .. } | RequestKind::Plain { .. } => {}
        }
        self.footer.show_error(why);
    }
}

// Keys and the mouse.
impl App {
    fn on_console(&mut self, event: ConsoleEvent) {
        // An earlier event of this frame may have moved what this one acts on.
        self.lay_out();
        match event {
            ConsoleEvent::Key(key) => self.on_key(key),
            ConsoleEvent::Paste(paste) => self.edit(|text_box| text_box.paste(&paste)),
            ConsoleEvent::Mouse { kind, col, row } => self.on_mouse(kind, Position::new(col, row)),
            ConsoleEvent::Focus(is_focused) => {
                self.is_focused = is_focused;
                // Loading the peek again marks what arrived meanwhile as seen.
                if is_focused {
                    self.detail_request.set_wanted(true);
                }
            }
            ConsoleEvent::Resized(size) => self.size = size,
            ConsoleEvent::Profile(profile) => {
                self.theme = Theme::new(&profile, self.theme.no_colour())
            }
            ConsoleEvent::Hangup => self.leave(ViewEffect::Quit),
        }
    }

    fn on_key(&mut self, key: Key) {
        let pending = self.footer.clear();
        if self.connection == ConnectionState::Stopped
            && self.config.keys.action(key) != Some(KeyAction::Back)
        {
            self.connection = ConnectionState::Reconnecting;
            self.effects.push(ViewEffect::Reconnect);
        }
        // A task that starts with `@pi ` is for that agent, with or without Tab.
        if key.text() == Some(' ')
            && let Some(mentions) = &self.mentions
            && let Some(agent) = mentions.agent_named_by(&self.typed_text())
        {
            return self.complete(agent.clone());
        }
        match self.actions().key_use(key) {
            KeyUse::Action(action) => self.perform(action, pending),
            // Any key that does not scroll the help closes it.
            KeyUse::Text | KeyUse::Nothing if matches!(self.mode, Mode::Help(_)) => {
                self.close_form()
            }
            KeyUse::Text => self.edit(|text_box| text_box.on_key(key)),
            KeyUse::Nothing => {}
        }
    }

    /// `pending` is what the key before this one asked to have confirmed.
    fn perform(&mut self, action: Action, pending: Option<Confirmation>) {
        match action {
            Action::Dispatch => self.dispatch(pending),
            Action::SendReply(row, timing) => {
                if let Some(pane) = &mut self.pane {
                    pane.on_reply_sent();
                }
                self.list.release_place();
                match self.drafts.send(&row, timing, &mut self.history) {
                    Ok(effect) => self.effects.push(effect),
                    Err(why) => self.footer.show_error(why),
                }
            }
            Action::Open(row) => self.open(row, pending),
            Action::Peek(row) => self.open_peek(&row),
            Action::ClosePeek => self.mode = Mode::List,
            Action::TurnTab(row, direction) => {
                if let Some(pane) = &mut self.pane {
                    self.effects.extend(pane.turn_tab(&row, direction));
                }
            }
            Action::GoToNextNeedingInput => self.go_to_next_needing_input(),
            Action::StopOrRemove(rows) => self.stop_or_remove(rows, pending),
            Action::UndoRemoval => self.undo_removal(),
            Action::ToggleMark(job) => {
                self.list.toggle_mark(job);
                self.list.move_selection(1);
            }
            Action::ClearMarks => self.list.clear_marks(),
            Action::ArchiveMarked(is_archived) => self.archive_marked(is_archived),
            Action::ReplyToMarked => self.open_form(Mode::GroupReply(Box::default())),
            Action::OpenPalette => {
                let picker = palette(&self.config.keys, &self.actions().applicable_bindings());
                self.open_form(Mode::Palette(Box::new(picker)));
            }
            Action::Rename(row) => self.open_form(Mode::Rename(Box::new(RenameForm::new(&row)))),
            Action::UseAnswer(job, purpose) => {
                self.effects.push(ViewEffect::LoadAnswer(job, purpose))
            }
            Action::Withdraw { job, reply, text } => {
                let kind = RequestKind::Withdraw { job, text };
                self.effects.push(ViewEffect::Act {
                    job,
                    action: JobAction::Withdraw(reply),
                    kind,
                });
            }
            Action::Request { job, action, notice } => {
                self.effects.push(ViewEffect::act_with_notice(job, action, notice))
            }
            Action::Move(direction) => self.move_line(direction),
            Action::Page(direction) => self.scroll(direction.sign() * self.areas().page_rows()),
            Action::Fold => self.effects.push(self.list.fold_selected(true)),
            Action::Unfold => self.effects.push(self.list.fold_selected(false)),
            Action::ToggleGrouping => self.effects.push(self.list.toggle_grouping()),
            Action::ToggleProjectOnly => {
                self.list.toggle_project_only();
                self.effects.push(ViewEffect::Redraw);
            }
            Action::OpenSearch => self.mode = Mode::Search,
            Action::OpenOptions => {
                let form = OptionsForm::new(
                    self.task_box.next_job(),
                    self.home.clone(),
                    &self.config,
                    &self.list,
                );
                self.open_form(Mode::Options(Box::new(form)));
            }
            Action::OpenChatPicker => {
                self.mode = Mode::ChatPicker(ChatPicker::default());
                self.effects.push(ViewEffect::ListChats);
            }
            Action::OpenHelp => {
                self.open_form(Mode::Help(Help::new(self.actions().offered_bindings())))
            }
            Action::Complete(mention) => self.complete(mention),
            Action::MoveInCompletions(direction) => {
                if let Some(mentions) = &mut self.mentions {
                    mentions.move_selection(direction.sign());
                }
            }
            Action::InsertNewline => self.edit(TextBox::insert_newline),
            Action::RunEditor => self.leave(ViewEffect::RunEditor(self.typed_text())),
            Action::Recall(direction) => {
                let text = self.history.recall(direction, self.typed_text());
                self.edit(|text_box| *text_box = TextBox::with(&text));
            }
            Action::ClearTask => {
                self.history.add(self.task_box.text_box_mut().take());
                let key = self.config.keys.key(KeyAction::Older);
                self.footer.show(format!("cleared · {key} brings it back"), self.now.steady);
            }
            Action::ClearSearch => {
                self.search.clear(&mut self.list);
                self.detail_request.set_wanted(true);
            }
            Action::Quit => self.quit(pending),
            Action::Form(action) => self.perform_in_form(action),
        }
    }

    fn dispatch(&mut self, pending: Option<Confirmation>) {
        if self.task_box.holds_slip() && pending != Some(Confirmation::Dispatch) {
            return self.footer.ask_to_dispatch(&self.config.keys);
        }
        match self.task_box.dispatch(&self.config, &mut self.history) {
            Ok(effect) => self.effects.push(effect),
            Err(why) => self.footer.show_error(why),
        }
    }

    /// A path stays in the text. An agent or a project leaves it, and goes to the options.
    fn complete(&mut self, mention: Mention) {
        let mut replacement = String::new();
        match mention {
            Mention::Agent(agent) => {
                self.effects.push(self.task_box.choose_agent(agent, &self.config))
            }
            Mention::Project(dir) => self.task_box.move_to(dir, &self.config),
            Mention::Path(path) if path.ends_with('/') => replacement = format!("@{path}"),
            Mention::Path(path) => replacement = format!("@{path} "),
        }
        self.edit(|text_box| text_box.replace_mention(&replacement));
    }

    fn open_form(&mut self, form: Mode) {
        self.covered = Some(std::mem::replace(&mut self.mode, form));
    }

    fn close_form(&mut self) {
        self.mode = self.covered.take().unwrap_or(Mode::List);
        // The peek's job may have changed while it was covered.
        self.detail_request.set_wanted(true);
    }

    fn perform_in_form(&mut self, action: FormAction) {
        let outcome = match &mut self.mode {
            Mode::List | Mode::Peek(_) => return,
            Mode::Search => self.search.perform(action, &mut self.list),
            Mode::Rename(form) => form.perform(action, &mut self.effects),
            Mode::Options(form) => form.perform(
                action,
                &self.config,
                &self.list,
                &mut self.task_box,
                &mut self.effects,
            ),
            Mode::ChatPicker(picker) => picker.perform(action, &mut self.effects),
            Mode::Help(help) => help.perform(action),
            Mode::GroupReply(form) => {
                form.perform(action, &mut self.list, &mut self.history, &mut self.effects)
            }
            Mode::Palette(picker) => match picker.perform(action) {
                Picked::Item(binding) => return self.perform_from_palette(binding),
                Picked::Nothing(outcome) => outcome,
            },
            Mode::HandOver(form) => match form.picker_mut().perform(action) {
                Picked::Item(recipient) => {
                    let text = form.text().to_owned();
                    return self.hand_over(recipient, &text);
                }
                Picked::Nothing(outcome) => outcome,
            },
        };
        match outcome {
            FormOutcome::StayOpen => {}
            FormOutcome::Close => self.close_form(),
            FormOutcome::Invalid(why) => self.footer.show_error(why),
        }
    }

    fn perform_from_palette(&mut self, binding: KeyAction) {
        self.close_form();
        self.lay_out();
        match self.actions().action(binding) {
            Some(action) => self.perform(action, None),
            None => self.footer.show_error("that action does not apply now".into()),
        }
    }

    /// Gives the terminal up. No key can undo a removal after that, so those that are held go first.
    fn leave(&mut self, effect: ViewEffect) {
        self.effects.extend(self.removals.take_all(self.now.steady));
        self.effects.push(effect);
    }

    /// Puts text in the recipient's box, and gives that the keyboard.
    fn hand_over(&mut self, recipient: Recipient, text: &str) {
        self.covered = None;
        self.mode = Mode::List;
        if let Recipient::Job(job) = recipient {
            let Some(row) = self.list.get(job).cloned() else {
                return self.footer.show_error("that job has been removed".into());
            };
            self.list.select(job);
            self.open_peek(&row);
        }
        self.edit(|text_box| text_box.paste(text));
    }

    fn on_mouse(&mut self, kind: Mouse, at: Position) {
        let areas = self.areas();
        let wheel = match kind {
            Mouse::WheelUp => Some(-1),
            Mouse::WheelDown => Some(1),
            Mouse::Click => None,
            Mouse::Other => return,
        };
        self.footer.clear();
        let is_over_list = areas.list.contains(at);
        let is_in_form = !matches!(self.mode, Mode::List | Mode::Peek(_) | Mode::Search);
        if let Some(lines) = wheel {
            if is_in_form {
                self.perform_in_form(FormAction::Move(lines));
            } else if is_over_list {
                self.move_selection(lines);
            } else if let Some(pane) = &mut self.pane {
                pane.scroll(lines * WHEEL_ROWS);
            }
        } else if !is_in_form {
            self.on_click(at, &areas);
        }
    }

    fn on_click(&mut self, at: Position, areas: &Areas) {
        if areas.list.contains(at) {
            match self.list.click(usize::from(at.y - areas.list.y)) {
                Clicked::Header(save) => self.effects.push(save),
                // A click never confirms, so only a key starts an ended job again.
                Clicked::SelectedJob(row) => self.open(row, None),
                Clicked::OtherJob => self.peek_at_selection(),
                Clicked::Nothing => {}
            }
        } else if areas.pane.contains(at)
            && self.peeked_job().is_none()
            && let Some(row) = self.list.selected().cloned()
        {
            self.open_peek(&row);
        }
    }

    fn open(&mut self, row: Arc<Row>, pending: Option<Confirmation>) {
        if !row.can(Ability::StartAgain) {
            self.leave(ViewEffect::Attach(row, JobAction::Open));
        } else if pending == Some(Confirmation::StartAgain(row.id)) {
            self.list.release_place();
            self.leave(ViewEffect::Attach(row, JobAction::Reopen));
        } else {
            self.footer.ask_to_start_again(&row);
        }
    }

    fn stop_or_remove(&mut self, rows: Vec<Arc<Row>>, pending: Option<Confirmation>) {
        let now = self.now.steady;
        if pending
            .zip(rows.first())
            .is_some_and(|(pending, row)| pending.allows_removing(row.id, now))
        {
            rows.iter().for_each(|row| self.list.hide(row.id));
            self.footer.offer_undo(&rows, self.config.keys.key(KeyAction::Undo), now);
            self.removals.hold(rows, now);
            self.mode = Mode::List;
            return;
        }
        for row in rows.iter().filter(|row| row.can(Ability::Stop)) {
            self.list.hold_selected_in_place();
            self.effects.push(ViewEffect::act(row.id, JobAction::Stop));
        }
        self.footer.ask_to_remove(&rows, self.config.keys.key(KeyAction::Stop), now);
    }

    fn undo_removal(&mut self) {
        let rows = self.removals.undo();
        for row in &rows {
            self.list.unhide(row.id);
            self.list.select(row.id);
        }
        self.mode = Mode::List;
        self.footer.show(format!("kept {}", names(&rows)), self.now.steady);
    }

    fn archive_marked(&mut self, is_archived: bool) {
        let rows = self.list.marked_rows();
        let notice =
            format!("{} {}", if is_archived { "archived" } else { "unarchived" }, names(&rows));
        for row in rows {
            self.effects.push(ViewEffect::act_with_notice(
                row.id,
                JobAction::Archive(is_archived),
                &notice,
            ));
        }
        self.list.clear_marks();
    }

    /// A single key never quits over a reply that has not been sent.
    fn quit(&mut self, pending: Option<Confirmation>) {
        let unsent =
            self.drafts.jobs().filter_map(|job| self.list.get(job)).map(|row| &row.name).min();
        match unsent {
            Some(name) if pending != Some(Confirmation::Quit) => {
                self.footer.ask_to_quit(name, self.now.steady)
            }
            _ => self.leave(ViewEffect::Quit),
        }
    }

    fn go_to_next_needing_input(&mut self) {
        if let Some(row) = self.list.next_needing_input().cloned() {
            self.list.select(row.id);
            self.open_peek(&row);
        } else if self.peeked_job().is_none()
            && let Some(row) = self.list.selected().cloned()
            && row.state == RowState::NeedsInput
        {
            self.open_peek(&row);
        } else {
            self.footer.show("nothing else needs you", self.now.steady);
        }
    }

    fn open_peek(&mut self, row: &Row) {
        self.mode = Mode::Peek(row.id);
        // What is on show already has been seen, even if the peek closes before it loads again.
        if row.unread && self.pane_of(row.id).is_some_and(|pane| pane.is_loaded()) {
            self.effects.push(ViewEffect::act_silently(row.id, JobAction::Seen));
        }
        self.detail_request.set_wanted(true);
        // A followed chat's options can be read only once roost is attached to the chat.
        if row.followed && row.can(Ability::Answer) {
            self.effects.push(ViewEffect::act_silently(row.id, JobAction::Prepare));
        }
    }

    /// Moves the text cursor if it has a line to go to, and otherwise the selection.
    fn move_line(&mut self, direction: Direction) {
        let mut has_moved = false;
        if self.text_box().is_some_and(|text_box| !text_box.is_empty()) {
            self.edit(|text_box| has_moved = text_box.move_line(direction));
        }
        if !has_moved {
            self.move_selection(direction.sign());
        }
    }

    fn move_selection(&mut self, lines: isize) {
        self.list.move_selection(lines);
        self.peek_at_selection();
    }

    /// Makes an open peek follow the selection.
    fn peek_at_selection(&mut self) {
        let Some(peeked) = self.peeked_job() else { return };
        match self.list.selected().cloned() {
            Some(row) if row.id == peeked => {}
            Some(row) => self.open_peek(&row),
            None => self.mode = Mode::List,
        }
    }

    /// Scrolls the peek if one is open, and otherwise the list.
    fn scroll(&mut self, lines: isize) {
        match (&self.mode, &mut self.pane) {
            (Mode::Peek(_), Some(pane)) => pane.scroll(lines),
            _ => self.move_selection(lines),
        }
    }

    /// Changes the text box that has the keyboard.
    fn edit(&mut self, change: impl FnOnce(&mut TextBox)) {
        match &mut self.mode {
            Mode::List => change(self.task_box.text_box_mut()),
            Mode::Peek(job) => {
                if let Some(row) = self.list.get(*job) {
                    self.effects.extend(self.drafts.edit(row, change));
                }
            }
            Mode::Search => self.search.edit(change, &mut self.list),
            Mode::GroupReply(form) => change(form.text_box_mut()),
            Mode::Palette(picker) => picker.edit(change),
            Mode::Rename(form) => change(form.text_box_mut()),
            Mode::Options(form) => self.effects.extend(form.edit(change, &self.config, &self.list)),
            Mode::HandOver(form) => form.picker_mut().edit(change),
            Mode::ChatPicker(_) | Mode::Help(_) => {}
        }
    }
}

// What is on show, and where.
impl App {
    fn peeked_job(&self) -> Option<JobId> {
        match &self.mode {
            Mode::Peek(job) => Some(*job),
            _ => None,
        }
    }

    fn pane_of(&mut self, job: JobId) -> Option<&mut Pane> {
        self.pane.as_mut().filter(|pane| pane.job() == job)
    }

    fn shows_pane(&self) -> bool {
        !self.areas().pane.is_empty()
    }

    /// The job that keys act on: the one in the peek, or else the selected one.
    fn current_job(&self) -> Option<&Arc<Row>> {
        match self.peeked_job() {
            Some(job) => self.list.get(job),
            None => self.list.selected(),
        }
    }

    /// The text box above the footer.
    fn text_box(&self) -> Option<&TextBox> {
        match &self.mode {
            Mode::List => Some(self.task_box.text_box()),
            Mode::Peek(job) => self.drafts.text_box(*job),
            Mode::HandOver(form) => Some(form.picker().text_box()),
            Mode::Search => Some(self.search.text_box()),
            Mode::GroupReply(form) => Some(form.text_box()),
            Mode::Palette(picker) => Some(picker.text_box()),
            Mode::Rename(form) => Some(form.text_box()),
            Mode::Options(_) | Mode::ChatPicker(_) | Mode::Help(_) => None,
        }
    }

    fn typed_text(&self) -> String {
        self.text_box().map(TextBox::text).unwrap_or_default()
    }

    fn areas(&self) -> Areas {
        let body = match self.mode {
            Mode::Peek(_) => Body::Peek,
            Mode::List | Mode::Search | Mode::Rename(_) | Mode::GroupReply(_)
                if !self.list.is_empty() =>
            {
                Body::List
            }
            _ => Body::FullWidth,
        };
        Areas::new(self.size, body, self.text_box(), &self.footer)
    }

    /// Brings what drawing and the next key rely on up to date with what has changed.
    fn lay_out(&mut self) {
        self.footer.expire(self.now.steady);
        if let Some(job) = self.peeked_job()
            && self.list.get(job).is_none()
        {
            self.drafts.remove(job);
            self.mode = Mode::List;
        }
        self.update_mentions();
        self.list.arrange(self.size);
        let areas = self.areas();
        self.list.scroll_to_selection(areas.list.height.into());
        let Some(row) = self.current_job().cloned() else {
            self.pane = None;
            return;
        };
        if self.pane_of(row.id).is_none() {
            self.pane = Some(Pane::new(&row));
            self.detail_request.set_wanted(true);
        }
        if let Some(pane) = self.pane.as_mut().filter(|_| !areas.pane.is_empty()) {
            pane.lay_out(&row, areas.pane_inside(), self.theme);
        }
    }

    /// The directory of the job that the box's text is for, if that is an agent.
    fn mention_dir(&self) -> Option<&Path> {
        match &self.mode {
            Mode::List if !self.task_box.holds_command() => Some(&self.task_box.next_job().cwd),
            Mode::Peek(job) => self
                .list
                .get(*job)
                .filter(|row| !row.is_command && !row.secret)
                .map(|row| row.cwd.as_path()),
            _ => None,
        }
    }

    fn update_mentions(&mut self) {
        let Some((typed, dir)) = self.text_box().and_then(TextBox::mention).zip(self.mention_dir())
        else {
            self.mentions = None;
            return;
        };
        if self.mentions.as_ref().is_some_and(|mentions| mentions.is_for(&typed, dir)) {
            return;
        }
        let mut mentions = Mentions::new(typed, dir.into());
        if matches!(self.mode, Mode::List) {
            mentions.add_agents_and_projects(&self.config, &self.list, self.home.as_deref());
        }
        self.effects.push(mentions.list_paths());
        self.mentions = Some(mentions);
    }

    fn draw_body(&self, context: &DrawContext<'_>, areas: &Areas, buffer: &mut Buffer) {
        let full_width = indent(areas.body, 2);
        match &self.mode {
            Mode::Help(help) => help.draw(context, full_width, buffer),
            // It is drawn with the text boxes, because it holds the cursor.
            Mode::Options(_) => {}
            Mode::HandOver(form) => form.picker().draw(context, full_width, buffer),
            Mode::Palette(picker) => picker.draw(context, full_width, buffer),
            Mode::ChatPicker(picker) => picker.draw(context, full_width, buffer),
            Mode::List | Mode::Search if self.list.is_empty() => {
                // Until the list has arrived, it is not known to be empty.
                if self.connection == ConnectionState::Connected {
                    let reason =
                        EmptyReason::of(&self.list, &self.search, self.task_box.next_job());
                    reason.draw(context, full_width, buffer);
                }
            }
            Mode::List | Mode::Search | Mode::Rename(_) | Mode::GroupReply(_) | Mode::Peek(_) => {
                let has_draft = |job| self.drafts.has_text(job) && self.peeked_job() != Some(job);
                self.list.draw(has_draft, context, areas.list, buffer);
                self.draw_pane(context, areas, buffer);
            }
        }
    }

    fn draw_pane(&self, context: &DrawContext<'_>, areas: &Areas, buffer: &mut Buffer) {
        if areas.pane.is_empty() {
            return;
        }
        areas.draw_pane_border(buffer);
        if let Some((row, pane)) = self.current_job().zip(self.pane.as_ref()) {
            pane.draw(row, &self.preview, context, areas.pane_inside(), buffer);
        }
    }
}
