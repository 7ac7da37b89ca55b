//! Each screen of the view, drawn from a fixed state.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::app::{App, Startup};
use super::conversation::LoadedPeek;
use super::event::{RequestKind, ViewEffect, ViewEvent};
use super::preview::JobScreen;
use super::theme::Theme;
use crate::client::Done;
use crate::client::console::ConsoleEvent;
use crate::client::dispatch::Plan;
use crate::config::{Config, KeyAction};
use crate::job::{JobId, Row, Size};
use crate::lifecycle::{JobAction, Now};
use crate::protocol::client::{Hit, Stretch};
use crate::terminal::styled_lines;

mod deciding;
mod dispatching;
mod landing;
mod moving;
mod reading;
mod reviewing;

fn now() -> Now {
    Now { wall: "2027-01-01T12:00:00Z".parse().unwrap(), ..Now::get() }
}

fn fields(id: u32, name: &str, state: &str, text: &str, age: u64, more: &Value) -> Value {
    let at = now().wall - Duration::from_secs(age);
    let mut row = json!({
        "id": JobId(id), "name": name, "agent": "pi", "cwd": "/home/me/src/shop", "state": state,
        "reaped": false, "pinned": false, "archived": false, "unread": false, "followed": false,
        "resumable": true, "settled": state != "working", "host_pid": 1, "tokens": 0, "summary": text,
        "question": (state == "needs_input").then_some(text), "secret": false, "draft": false,
        "replies_waiting": 0, "replies_held": 0, "replies_uncertain": 0, "decided_by": "",
        "created_at": at, "changed_at": at,
    });
    row["title"] = name.into();
    row["progress_at"] = json!(at);
    row["replies_refused"] = 0.into();
    row["is_command"] = false.into();
    row["worker"] = "live".into();
    row["can"] = json!(["attach", "reply", "stop"]);
    row.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    row
}

fn jobs() -> Vec<Value> {
    let dialog = json!({"id": "d", "kind": "permission", "question": "approve Bash: psql -f 007.sql",
        "body": ["Do you want to proceed?"], "options": ["Yes", "Yes, always", "No"]});
    let tree = json!({"path": "/w", "repository": "/home/me/src/shop", "branch": "roost/flaky-1f2e", "base": "b", "added": 12, "removed": 3});
    let reaped =
        json!({"reaped": true, "host_pid": null, "can": ["wake", "reply", "stop", "mark_done"]});
    let api = "/home/me/src/api";
    vec![
        fields(
            1,
            "migrate-orders",
            "needs_input",
            "approve Bash: psql -f 007.sql",
            120,
            &json!({"agent": "claude", "dialog": dialog, "can": ["attach", "reply", "answer", "interrupt", "stop"]}),
        ),
        fields(2, "pick-cache", "needs_input", "Redis or in-process?", 10_800, &reaped),
        fields(
            3,
            "flaky-test",
            "working",
            "Running cargo test",
            14,
            &json!({"worktree": tree, "can": ["attach", "reply", "interrupt", "stop"]}),
        ),
        fields(
            4,
            "翻译文档👩‍👩‍👧",
            "done",
            "已经翻译了安装部分 ⚠️ e\u{301}",
            540,
            &json!({"unread": true, "cwd": api}),
        ),
        fields(
            5,
            "cargo build",
            "failed",
            "exit 101 · cannot find `Foo`",
            3600,
            &json!({"agent": "command", "is_command": true, "resumable": false, "host_pid": null, "can": ["start_again"]}),
        ),
        fields(
            6,
            "old-idea",
            "stopped",
            "stopped",
            400_000,
            &json!({"archived": true, "host_pid": null, "can": ["start_again", "reply"]}),
        ),
        fields(
            7,
            "release",
            "idle",
            "at its prompt",
            60,
            &json!({"pinned": true, "replies_uncertain": 1, "can": ["attach", "reply", "stop", "resend", "withdraw", "drop_reply"]}),
        ),
    ]
}

/// What the supervisor would say of that job, with messages from the place `first` on.
fn peek_of(index: usize, messages: &[(&str, &str)], first: usize) -> Value {
    let places = json!({"start": first, "end": first + messages.len() - 1});
    let messages: Vec<_> =
        messages.iter().map(|(role, text)| json!({"role": role, "text": text})).collect();
    let page = json!({"messages": messages, "places": places, "has_earlier": first > 1, "has_later": false});
    json!({"row": jobs()[index], "has_answer": true, "unsent": [], "unseen": [], "page": page})
}

struct View(App);

impl View {
    fn empty(cols: u16, rows: u16) -> Self {
        Self::with_saved(cols, rows, json!({}))
    }

    fn with_saved(cols: u16, rows: u16, saved: Value) -> Self {
        let startup = Startup {
            cwd: "/home/me/src/shop".into(),
            project: "/home/me/src/shop".into(),
            home: Some("/home/me".into()),
            shell: "/bin/sh".into(),
            saved: serde_json::from_value(saved).unwrap(),
            theme: Theme::default(),
            size: Size::new(cols, rows),
        };
        let settings =
            ViewEvent::Settings { config: Box::default(), default_agent: Some("pi".into()) };
        Self(App::new(startup, now())).tell(settings).tell(ViewEvent::Listed)
    }

    fn new(cols: u16, rows: u16) -> Self {
        let all =
            jobs().into_iter().map(|row| serde_json::from_value::<Row>(row).unwrap()).collect();
        let screen = styled_lines("\x1b[1mBash command\x1b[m\n  psql -f 007.sql\n\n❯ 1. Yes\n");
        Self::empty(cols, rows)
            .tell(ViewEvent::Rows(all))
            .tell(ViewEvent::Screen(JobScreen { job: JobId(1), lines: screen, is_live: true }))
            .press("down")
    }

    fn tell(mut self, event: ViewEvent) -> Self {
        self.0.update(event, now());
        self.0.prepare_frame();
        self
    }

    fn press(self, keys: &str) -> Self {
        keys.split(' ').fold(self, |view, key| {
            view.tell(ViewEvent::Console(ConsoleEvent::Key(key.parse().unwrap())))
        })
    }

    /// Opens the peek, and gives it the detail that the supervisor would.
    fn peek(self, index: usize) -> Self {
        let view = self.press("space");
        let at = now().wall;
        let event = |kind| json!({"seq": 1, "at": at, "job": JobId(1), "name": "", "kind": kind, "text": ""});
        let answer = "The session store is the slow part, and there are two ways to cache it.\n\nRedis or in-process?";
        let mut peek = peek_of(index, &[("user", "Make checkout faster"), ("agent", answer)], 1);
        peek["unsent"] = json!([{"id": 2, "text": "Also the cart", "status": "held", "at": at}]);
        peek["unseen"] = json!([event("done"), event("done"), event("question")]);
        view.load(peek, "")
    }

    fn load(self, peek: Value, search: &str) -> Self {
        self.load_page(peek, Stretch::Opening { search: search.into() })
    }

    fn load_page(self, peek: Value, asked: Stretch) -> Self {
        let loaded = LoadedPeek::new(serde_json::from_value(peek).unwrap(), asked);
        self.tell(ViewEvent::Peek(Some(Box::new(loaded))))
    }

    fn write(self, text: &str) -> Self {
        self.tell(ViewEvent::Console(ConsoleEvent::Paste(text.into())))
    }

    fn change(self, row: Value) -> Self {
        self.tell(ViewEvent::Changed(serde_json::from_value(row).unwrap()))
    }

    fn effects(&mut self) -> Vec<ViewEffect> {
        std::iter::from_fn(|| self.0.next_effect()).collect()
    }

    /// What has been asked of the supervisor since the last call.
    fn requests(&mut self) -> Vec<(u32, JobAction)> {
        let requests = self.effects().into_iter().filter_map(|effect| match effect {
            ViewEffect::Act { job, action, .. } => Some((job.0, action)),
            _ => None,
        });
        requests.collect()
    }

    fn dispatched(&mut self) -> Option<Plan> {
        self.effects().into_iter().find_map(|effect| match effect {
            ViewEffect::Dispatch { plan, .. } => Some(*plan),
            _ => None,
        })
    }

    #[track_caller]
    fn sees(self, text: &str) -> Self {
        assert!(self.screen().contains(text), "no {text:?} in\n{}", self.screen());
        self
    }

    #[track_caller]
    fn lacks(self, text: &str) -> Self {
        assert!(!self.screen().contains(text), "{text:?} in\n{}", self.screen());
        self
    }

    fn screen(&self) -> String {
        let mut buffer = Buffer::empty(Rect::new(0, 0, self.0.size().cols, self.0.size().rows));
        self.0.draw(&mut buffer);
        let line = |cells: &[ratatui::buffer::Cell]| {
            // A wide character hides the cell after it.
            let text = cells.iter().fold(String::new(), |text, cell| {
                text + cell.symbol() + if cell.symbol().width() > 1 { "\0" } else { "" }
            });
            text.replace("\0 ", "").trim_end().to_owned()
        };
        buffer.content.chunks(buffer.area.width.into()).map(line).collect::<Vec<_>>().join("\n")
    }
}

fn screens(cols: u16, rows: u16) -> Vec<(&'static str, View)> {
    let view = || View::new(cols, rows);
    let hit = Hit { id: JobId(2), excerpt: Some("…two ways to cache it".into()) };
    let chat = json!({"id": "491bc3fe", "sessionId": "s", "kind": "background", "cwd": "/home/me/src/api", "name": "Rate limits"});
    vec![
        ("empty", View::empty(cols, rows)),
        ("list", view()),
        ("by_directory", view().press("ctrl+s")),
        ("dialog", view().peek(0).press("1")),
        ("peek", view().press("down").peek(1)),
        ("diff", reviewing::tab(view())),
        ("review", reviewing::commented(view())),
        ("second_enter", view().press("down down down enter")),
        ("typing", view().press("a ctrl+j b")),
        (
            "find",
            view()
                .press("ctrl+f c a")
                .tell(ViewEvent::Hits { query: "ca".into(), hits: Ok(vec![hit]) }),
        ),
        ("rename", view().press("ctrl+r")),
        ("options", view().press("ctrl+o tab")),
        (
            "follow",
            view()
                .press("ctrl+b")
                .tell(ViewEvent::Chats(vec![serde_json::from_value(chat).unwrap()])),
        ),
        ("markdown", reading::answered(cols, rows, reading::MARKDOWN, "")),
        ("hand_over", reading::handing_over(view(), "It works.")),
        ("palette", view().press(": r e")),
        ("marked", view().press("ctrl+v ctrl+v space")),
        ("mentions", view().press("@")),
        ("help", view().press("?")),
    ]
}

#[test]
fn each_screen_looks_as_it_should_in_a_wide_and_a_small_window() {
    for ((name, wide), (_, small)) in screens(110, 22).into_iter().zip(screens(40, 10)) {
        insta::assert_snapshot!(name, format!("{}\n\n{}", wide.screen(), small.screen()));
    }
}

#[test]
fn a_dialog_that_does_not_fit_opens_at_its_question() {
    let mut row = jobs().swap_remove(0);
    row["dialog"]["options"][1] = "Yes, always ".repeat(30).into();
    let changed = ViewEvent::Changed(serde_json::from_value(row).unwrap());
    let view = View::new(40, 14).tell(changed).peek(0);
    for shown in ["? approve Bash", "1 Yes", "3 No", "pgdn more"] {
        assert!(view.screen().contains(shown), "{}", view.screen());
    }
}

#[test]
fn a_long_remark_is_shown_whole_in_a_small_window() {
    let row = serde_json::from_value(jobs().swap_remove(0)).unwrap();
    let done = Box::new(Done { row, remark: "word ".repeat(40) + "end" });
    let to = RequestKind::Plain { notice: String::new() };
    let view = View::new(40, 14).tell(ViewEvent::Response { to, result: Ok(done) });
    assert!(view.screen().ends_with("end"), "{}", view.screen());
}

#[test]
fn a_reply_that_was_sent_is_the_first_to_be_recalled() {
    let view = View::new(110, 32).tell(ViewEvent::Prompts(vec!["older".into()]));
    assert!(view.press("down space o k enter ctrl+p").screen().contains("› ok"));
}

#[test]
fn every_screen_can_be_drawn_at_any_size() {
    for cols in [1, 2, 3, 5, 8, 14, 25, 39, 99, 100, 300] {
        for rows in [1, 2, 3, 4, 5, 6, 9, 80] {
            for (name, view) in screens(cols, rows) {
                assert!(
                    view.screen().lines().all(|line| line.width() <= cols.into()),
                    "{name} at {cols}x{rows}"
                );
            }
        }
    }
}

#[test]
fn ages_stay_in_one_column_with_any_text_at_any_width() {
    for cols in 40..=300 {
        let screen = View::new(cols, 20).screen();
        let rows = screen.lines().map(|line| line.split('│').next().unwrap().trim_end());
        let ends: Vec<_> = rows
            .filter(|row| ["2m", "3h", "14s", "9m", "1h"].iter().any(|age| row.ends_with(age)))
            .map(str::width)
            .collect();
        assert!(ends.len() == 5 && ends.iter().all(|end| *end == ends[0]), "at {cols}:\n{screen}");
    }
}

#[test]
fn a_view_of_resting_jobs_does_not_redraw_until_an_age_changes() {
    let view = View::empty(110, 32);
    assert_eq!(view.0.deadline(), None);
    let mut app = view.0;
    let now = now();
    app.update(ViewEvent::Changed(serde_json::from_value(jobs().swap_remove(1)).unwrap()), now);
    app.prepare_frame();
    assert_eq!(app.deadline(), Some(now.steady + Duration::from_secs(3600)));
}

#[test]
fn a_key_that_the_text_box_would_take_is_not_hinted() {
    let config = Box::new(Config::parse("[keys]\noptions = 'o'").unwrap());
    let view = View::empty(110, 32).tell(ViewEvent::Settings { config, default_agent: None });
    assert!(view.screen().contains("o options"));
    assert!(!view.press("a").screen().contains("o options"));
}

#[test]
fn only_what_a_job_can_do_is_offered() {
    let offers = |view: &View, binding| view.0.actions().offered_bindings().contains(&binding);
    let in_dialog = View::new(110, 32);
    assert!(offers(&in_dialog, KeyAction::Interrupt) && !offers(&in_dialog, KeyAction::Dismiss));
    let asking = in_dialog.press("down");
    assert!(!offers(&asking, KeyAction::Interrupt) && offers(&asking, KeyAction::Dismiss));
}
