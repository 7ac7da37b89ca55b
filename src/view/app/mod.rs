//! The view's state. It owns the components, and routes events, actions and drawing to them.
//!
//! Nothing here does I/O or reads the clock. The driver calls [`App::update`] for each event, then
//! [`App::prepare_frame`], carries out each effect from [`App::next_effect`], and calls
//! [`App::draw`].

mod deciding;
mod frame;
mod input;
mod landing;
mod responses;
mod review;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use ratatui::style::{Color, Style};

use super::actions::{ActionInputs, ActionTable};
use super::chat_picker::ChatPicker;
use super::command_form::CommandForm;
use super::drafts::Drafts;
use super::draw::{DrawContext, indent};
use super::event::{ConnectionState, LatestRequest, ViewEffect, ViewEvent};
use super::footer::Footer;
use super::group_reply::GroupReply;
use super::hand_over::HandOver;
use super::header::Header;
use super::help::Help;
use super::history::History;
use super::job_list::JobList;
use super::landing_form::LandingForm;
use super::mentions::Mentions;
use super::options::OptionsForm;
use super::pane::Pane;
use super::picker::Picker;
use super::preview::Preview;
use super::removals::Removals;
use super::rename::RenameForm;
use super::resume_picker;
use super::review::Review;
use super::saved::SavedState;
use super::search::Search;
use super::task_box::TaskBox;
use super::text_box::TextBox;
use super::theme::Theme;
use crate::client::dispatch::Plan;
use crate::config::{Config, KeyAction};
use crate::job::{JobId, Row, Size};
use crate::lifecycle::Now;

/// Which component has the keyboard. One that lives only while it does is held here.
pub(super) enum Mode {
    List,
    Peek(JobId),
    Review(JobId),
    Command(Box<CommandForm>),
    Landing(Box<LandingForm>),
    Search,
    Rename(Box<RenameForm>),
    Options(Box<OptionsForm>),
    ChatPicker(ChatPicker),
    Help(Help),
    Palette(Box<Picker<KeyAction>>),
    GroupReply(Box<GroupReply>),
    HandOver(Box<HandOver>),
    Resume(Box<Picker<Plan>>),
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
    /// That of the last job whose changes were wanted.
    review: Option<Review>,
    preview: Preview,
    task_box: TaskBox,
    drafts: Drafts,
    /// Present while the word at the cursor starts with `@`, or the text with `/`.
    mentions: Option<Mentions>,
    history: History,
    search: Search,
    footer: Footer,
    removals: Removals,

    /// These fill the pane. They are kept here because a request can outlive its pane.
    detail_request: LatestRequest,
    colour_request: LatestRequest,
    output_request: LatestRequest,
    effects: Vec<ViewEffect>,
}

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
            review: None,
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
            output_request: LatestRequest::default(),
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
                self.spare_if_replied_to(&event);
                self.announce_landing(&event);
                if !watched {
                    self.notify(&event);
                }
            }
            ViewEvent::Response { to, result: Ok(done) } => self.on_success(to, *done),
            ViewEvent::Response { to, result: Err(why) } => self.on_failure(to, why),
            ViewEvent::Peek(loaded) => {
                self.detail_request.finish();
                if let Some(loaded) = loaded {
                    self.on_peek(*loaded);
                }
            }
            ViewEvent::Coloured(passage, coloured) => {
                self.colour_request.finish();
                if let Some(pane) = &mut self.pane {
                    pane.set_colours(&passage, coloured);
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
            ViewEvent::Review(job, event) => self.on_review_event(job, event),
            ViewEvent::LandingPreview(job, preview) => self.on_landing_preview(job, preview),
            ViewEvent::CheckOutput(job, output) => self.on_check_output(job, output),
            ViewEvent::Visited => self.review.iter_mut().for_each(Review::reload),
            ViewEvent::Prompts(prompts) => self.history.add_older(prompts),
            ViewEvent::Paths { typed, found } => {
                if let Mode::Options(form) = &mut self.mode {
                    form.add_paths(&typed, found);
                } else if let Some(mentions) = &mut self.mentions {
                    mentions.add_paths(&typed, found);
                }
            }
            ViewEvent::Commands { typed, found } => {
                if let Some(mentions) = &mut self.mentions {
                    mentions.add_commands(&typed, found);
                }
            }
            ViewEvent::PastConversations(past) => {
                if let Mode::Resume(picker) = &mut self.mode {
                    let items = resume_picker::items(past, self.home.as_deref(), now.wall);
                    picker.replace(resume_picker::title(&items).into(), items);
                }
            }
            ViewEvent::Branches(branches) => {
                if let Mode::Options(form) = &mut self.mode {
                    form.set_branches(branches);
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
                let wanted = pane.wanted(&self.search.text_box().text());
                self.effects.push(ViewEffect::LoadPeek(pane.job(), wanted));
            }
            self.colour_request.set_wanted(pane.uncoloured().is_some());
            if self.colour_request.try_start() {
                self.effects.extend(pane.uncoloured().cloned().map(ViewEffect::Colour));
            }
        }
        self.start_review_requests();
        self.start_check_request();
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
            Mode::Review(_) => self
                .review
                .as_ref()
                .and_then(|review| review.draw_input(&context, areas.input, buffer)),
            Mode::Command(form) => form.draw(&context, areas.input, buffer),
            Mode::Landing(form) => form.draw_box(&context, areas.input, buffer),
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
            Mode::Resume(picker) => picker.text_box().draw_with_mark(
                "→",
                "Words of its first message, its agent or its directory",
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
        let saving = self.review.as_ref().and_then(Review::deadline);
        [
            wait.map(|wait| self.now.steady + wait),
            self.footer.deadline(),
            self.removals.deadline(),
            saving,
        ]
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
            review: self.review.as_ref(),
            search: &self.search,
            task_box: &self.task_box,
            drafts: &self.drafts,
            mentions: self.mentions.as_ref(),
            can_undo: self.removals.deadline().is_some(),
        })
    }
}
