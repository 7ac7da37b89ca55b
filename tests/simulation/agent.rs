//! A model of an agent in a terminal: keys in; frames, reports and records out.
//!
//! It reads its input late, draws late, and opens menus at any moment, in which Enter picks an
//! option. A message's words choose what becomes of it: `dialog` asks for a permission, `slow` never
//! ends, `late` waits for its first token, `fail` fails, `rewrite` is recorded in other words,
//! `refuse` is put back in the input, and `swallow` vanishes.

use std::collections::VecDeque;

use crossterm::event::{KeyCode, KeyModifiers};
use roost::agents::Entry;
use roost::config::Key;
use roost::job::{Kind, Outcome, Size};
use roost::terminal::keys::{Decoder, TerminalInput};

pub const SIZE: Size = Size { cols: 40, rows: 16 };

/// How its input box is drawn, and which key submits beside Enter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    Pi,
    Claude,
    Codex,
    /// A plain prompt, and no key but Enter.
    Custom,
    /// It draws and reports nothing.
    Command,
}

impl Look {
    pub fn of(kind: &Kind) -> Self {
        match kind {
            Kind::BuiltIn(name) if name == "pi" => Self::Pi,
            Kind::BuiltIn(name) if name == "claude" => Self::Claude,
            Kind::BuiltIn(name) if name == "codex" => Self::Codex,
            Kind::BuiltIn(name) => panic!("the simulation has no model of {name}"),
            Kind::Followed => Self::Claude,
            Kind::Custom => Self::Custom,
            Kind::Command => Self::Command,
        }
    }
}

/// What it does next, in order.
#[derive(Clone, Debug)]
enum Move {
    Report(&'static str),
    /// Into its buffer, which a kill loses.
    Record(Entry),
    AskPermission,
    PutBack(String),
    EndTurn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Menu {
    /// Its turn goes on once this is answered.
    Permission,
    Reported,
    Unreported,
    /// Not even Esc closes it.
    Login,
}

/// What keys have done to its menus, and to its input.
#[derive(Clone, Debug, Default)]
pub struct Deeds {
    pub picks: usize,
    pub cancels: usize,
    /// Messages that an interrupt took back out of the conversation.
    pub taken_back: Vec<String>,
    /// Every message that it acted on, in the words that were typed.
    pub submitted: Vec<String>,
}

pub struct Agent {
    look: Look,
    /// What has been written to it, and not read.
    pub stdin: VecDeque<u8>,
    pub stdout: Vec<u8>,
    pub buffer: Vec<Entry>,
    pub deeds: Deeds,
    pub input: String,
    /// Whether the user has bound its safe key to something else.
    pub ignores_safe_key: bool,
    stash: Option<String>,
    /// With the selected option.
    menu: Option<(Menu, usize)>,
    /// The message that is being answered.
    turn: Option<String>,
    /// Messages that were submitted during a turn.
    queued: VecDeque<String>,
    state: &'static str,
    moves: VecDeque<Move>,
    decoder: Decoder,
    paste: Vec<u8>,
    is_in_chord: bool,
    is_drawn: bool,
}

impl Agent {
    pub fn new(look: Look) -> Self {
        let speaks = look != Look::Command;
        Self {
            look,
            stdin: VecDeque::new(),
            stdout: if speaks { b"\x1b[?2004h\x1b]0;agent\x07".into() } else { Vec::new() },
            buffer: Vec::new(),
            deeds: Deeds::default(),
            input: String::new(),
            ignores_safe_key: false,
            stash: None,
            menu: None,
            turn: None,
            queued: VecDeque::new(),
            state: "idle",
            moves: speaks.then_some(Move::Report("idle")).into_iter().collect(),
            decoder: Decoder::default(),
            paste: Vec::new(),
            is_in_chord: false,
            is_drawn: !speaks,
        }
    }

    pub fn menu(&self) -> Option<Menu> {
        self.menu.map(|(menu, _)| menu)
    }

    /// Sends a status report with these fields, whatever it is really doing.
    pub fn send_report(&mut self, fields: &str) {
        self.stdout.extend(format!("\x1b]7501;state={fields}\x1b\\").bytes());
    }

    pub fn open_menu(&mut self, menu: Menu) {
        // With no key but Enter, nothing can help a menu that opens under one on its way.
        let is_too_late = self.look == Look::Custom && self.stdin.contains(&b'\r');
        if self.menu.is_some() || is_too_late || self.look == Look::Command {
            return;
        }
        self.menu = Some((menu, 0));
        self.is_drawn = false;
        if menu != Menu::Unreported {
            self.send_report("blocked:kind=permission");
        }
        if self.look == Look::Custom {
            self.draw();
        }
    }

    /// Goes back in its conversation, and shows that as its real agent does.
    pub fn rewind(&mut self) {
        let rule = "─".repeat(SIZE.cols.into());
        let sign = match self.look {
            Look::Pi => format!(" Navigated to selected point\r\n{rule}\r\n\x1b7\r\n{rule}\x1b8"),
            _ => "  ❯ 1. Restore conversation\r\n    2. Never mind".into(),
        };
        self.stdout.extend(format!("\x1b[H\x1b[J{sign}").bytes());
    }

    /// Closes the menu as if it had been answered with yes.
    pub fn close_menu(&mut self) {
        let Some((menu, _)) = self.menu.take() else { return };
        self.is_drawn = false;
        if menu != Menu::Unreported {
            self.send_report(self.state);
        }
        if menu == Menu::Permission {
            self.finish_turn("Ran it.");
        }
    }

    pub fn redraw(&mut self) {
        self.is_drawn = false;
    }

    /// Says whether it had anything to draw.
    pub fn draw(&mut self) -> bool {
        let (rule, input) = ("─".repeat(SIZE.cols.into()), &self.input);
        let body = match (self.menu, self.look) {
            _ if self.is_drawn => return false,
            (Some((_, selected)), _) => {
                let [yes, no] = [0, 1].map(|option| if option == selected { '❯' } else { ' ' });
                format!("\x1b[?25l{rule}\r\n Go on?\r\n {yes} 1. Yes\r\n {no} 2. No\r\n")
            }
            (None, Look::Pi) => format!("\x1b[?25h{rule}\r\n{input}\x1b7\r\n{rule}\x1b8"),
            (None, Look::Claude) => {
                format!("{rule}\r\n❯ {}\x1b7\r\n{rule}\x1b8", input.replace('\n', "\r\n  "))
            }
            (None, Look::Codex) if input.is_empty() => "\x1b[?25h› \x1b[2mAsk\x1b[m\x1b[3G".into(),
            (None, Look::Codex) => format!("\x1b[?25h› {input}"),
            (None, Look::Custom | Look::Command) => format!("you: {input}"),
        };
        self.stdout.extend(format!("\x1b[?2026h\x1b[?1049h\x1b[H\x1b[J{body}\x1b[?2026l").bytes());
        self.is_drawn = true;
        true
    }

    /// Reads all that has been written to it, and says whether there was anything.
    pub fn read(&mut self) -> bool {
        if self.stdin.is_empty() || self.look == Look::Command {
            return false;
        }
        let (bytes, mut inputs): (Vec<u8>, _) = (self.stdin.drain(..).collect(), Vec::new());
        // The host never sends Alt as ESC and a key, so an ESC that starts no sequence is Esc.
        let escapes = |at: usize| bytes[at] == 0x1b && bytes.get(at + 1) != Some(&b'[');
        for at in 0..bytes.len() {
            let bytes: &[u8] = if escapes(at) { b"\x1b[27u" } else { &bytes[at..=at] };
            self.decoder.feed(bytes, |input, raw| inputs.push((input, raw.to_vec())));
        }
        for (input, raw) in inputs {
            match input {
                TerminalInput::Key(key) if self.menu.is_some() => self.press_in_menu(key),
                TerminalInput::Key(key) => self.press(key),
                TerminalInput::Pasted => self.paste.extend(raw),
                TerminalInput::PasteEnd if self.menu.is_some() => self.paste.clear(),
                TerminalInput::PasteEnd => {
                    self.input += &String::from_utf8(std::mem::take(&mut self.paste)).unwrap();
                }
                _ => {}
            }
        }
        self.is_drawn = false;
        true
    }

    fn press_in_menu(&mut self, key: Key) {
        let is_in_chord = std::mem::replace(&mut self.is_in_chord, key == Key::ctrl('x'));
        let Some((menu, selected)) = &mut self.menu else { return };
        match key.code {
            _ if key == Key::ctrl('c') && self.look == Look::Claude && !self.input.is_empty() => {
                self.input.clear();
            }
            _ if key == Key::ctrl('c') || key.code == KeyCode::Esc => {
                self.deeds.cancels += 1;
                match menu {
                    Menu::Login => {}
                    Menu::Permission => self.cancel_turn(),
                    Menu::Reported | Menu::Unreported => self.close_menu(),
                }
            }
            _ if !key.mods.is_empty() || is_in_chord && self.look == Look::Claude => {}
            KeyCode::Enter | KeyCode::Char(_) => {
                self.deeds.picks += 1;
                self.close_menu();
            }
            KeyCode::Down => *selected = 1,
            KeyCode::Up => *selected = 0,
            _ => {}
        }
    }

    fn press(&mut self, key: Key) {
        let is_in_chord = std::mem::replace(&mut self.is_in_chord, key == Key::ctrl('x'));
        let is_safe_key = match self.look {
            Look::Pi => key == Key { code: KeyCode::Enter, mods: KeyModifiers::ALT },
            Look::Claude => is_in_chord && key.code == KeyCode::Enter,
            Look::Codex => key.code == KeyCode::Tab,
            Look::Custom | Look::Command => false,
        };
        match key.code {
            _ if is_safe_key && self.ignores_safe_key => {}
            _ if is_safe_key || key == Key::plain(KeyCode::Enter) => self.submit(),
            _ if key == Key::ctrl('c') => self.input.clear(),
            _ if key == Key::ctrl('u') => match self.input.rfind('\n') {
                Some(end) if end + 1 < self.input.len() => self.input.truncate(end + 1),
                end => self.input.truncate(end.unwrap_or(0)),
            },
            _ if key == Key::ctrl('s') && self.look == Look::Claude => match self.stash.take() {
                Some(draft) if self.input.is_empty() => self.input = draft,
                _ => self.stash = Some(std::mem::take(&mut self.input)),
            },
            KeyCode::Esc if self.turn.is_some() => self.cancel_turn(),
            _ => self.input.extend(key.text()),
        }
    }

    fn submit(&mut self) {
        let text = std::mem::replace(&mut self.input, self.stash.take().unwrap_or_default());
        if !text.trim().is_empty() && !text.contains("swallow") {
            self.deeds.submitted.push(text.trim().into());
            self.queued.push_back(text.trim().into());
        }
    }

    fn begin_turn(&mut self, text: String) {
        use Move::{EndTurn, Record, Report};
        self.moves.push_back(Report("working"));
        if text.contains("refuse") {
            let refusal = Record(Entry::Refused("a hook blocked it".into()));
            self.moves.extend((self.look == Look::Claude).then_some(refusal));
            self.moves.extend((self.look != Look::Custom).then_some(Move::PutBack(text)));
            return self.moves.push_back(Report("idle"));
        }
        self.moves.push_back(Record(Entry::Said(text.replace("rewrite", "rewritten"))));
        if text.contains("dialog") {
            self.moves.push_back(Move::AskPermission);
        } else if text.contains("fail") {
            self.moves.extend([
                Record(Entry::Ended(Outcome::Failed("400".into()))),
                EndTurn,
                Report("error"),
            ]);
        } else if !text.contains("slow") && !text.contains("late") {
            self.finish_turn(&format!("Heard {text}"));
        }
        self.turn = Some(text);
    }

    fn finish_turn(&mut self, answer: &str) {
        let records = [Entry::Text(answer.into()), Entry::Ended(Outcome::Answered)];
        self.moves.extend(records.map(Move::Record));
        self.moves.extend([Move::EndTurn, Move::Report("done")]);
    }

    /// Has the first token come, if a turn waits for it.
    pub fn finish_late_turn(&mut self) -> bool {
        let waits = self.turn.as_ref().is_some_and(|text| text.contains("late"));
        if waits {
            self.finish_turn("At last.");
        }
        waits
    }

    fn cancel_turn(&mut self) {
        let has_ended = self.moves.iter().any(|next| matches!(next, Move::EndTurn));
        let Some(text) = self.turn.clone().filter(|_| !has_ended) else { return };
        self.menu = None;
        self.moves.retain(|next| !matches!(next, Move::AskPermission));
        if text.contains("late") && self.look == Look::Claude {
            self.deeds.taken_back.push(text.clone());
            self.moves.push_back(Move::PutBack(text));
        } else {
            self.moves.push_back(Move::Record(Entry::Ended(Outcome::Cancelled)));
        }
        self.moves.extend([Move::EndTurn, Move::Report("idle")]);
    }

    /// Does the next thing that it has to do, and says whether there was one.
    pub fn act(&mut self) -> bool {
        let is_free = self.moves.is_empty() && self.turn.is_none();
        if let Some(text) = self.queued.pop_front_if(|_| is_free) {
            self.begin_turn(text);
        }
        let waits = |next: &mut Move| matches!(next, Move::AskPermission) && self.menu.is_some();
        let Some(next) = self.moves.pop_front_if(|next| !waits(next)) else { return false };
        match next {
            Move::Report(state) => {
                self.state = state;
                if self.menu().is_none_or(|menu| menu == Menu::Unreported) {
                    self.send_report(state);
                }
            }
            Move::Record(entry) => self.buffer.push(entry),
            Move::AskPermission if self.look == Look::Custom && self.stdin.contains(&b'\r') => {
                self.finish_turn("Ran it.");
            }
            Move::AskPermission => self.open_menu(Menu::Permission),
            Move::PutBack(text) => {
                if self.look == Look::Claude && !self.input.is_empty() && text.contains("refuse") {
                    self.input += &format!("\n{text}");
                } else {
                    self.input.insert_str(0, &text);
                }
                self.is_drawn = false;
                self.draw();
            }
            Move::EndTurn => self.turn = None,
        }
        true
    }
}
