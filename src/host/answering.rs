//! Answers a dialog. Enter is pressed only once the screen shows the wanted option selected.

use std::time::{Duration, Instant};

use super::Host;
use super::orders::ESCAPE;
use super::timers::Timer;
use crate::agents::typist;
use crate::job::Dialog;
use crate::terminal::reading::Menu;

/// How long a dialog gets to move its selection, or to close once it is answered.
const ANSWER_PATIENCE: Duration = Duration::from_millis(1500);

pub enum Answering {
    /// This option of that dialog is to be picked. `moved` says that the arrows have been pressed.
    Picking {
        dialog: String,
        option: usize,
        moved: bool,
    },
    /// Enter has been pressed on this menu.
    Picked(Menu),
    Declined,
}

impl Host {
    pub(super) fn answer(&mut self, id: &str, option: Option<usize>) -> Result<(), &'static str> {
        let open = self.dialog().filter(|(dialog, _)| dialog.id == id);
        let (dialog, menu) = (open.filter(|_| self.hands.answering.is_none()))
            .ok_or("that dialog has gone or changed; nothing was typed")?;
        match option {
            None => self.close_dialog(Answering::Declined),
            Some(option) => {
                self.hands.answering =
                    Some(Answering::Picking { dialog: id.into(), option, moved: false });
                self.timers.within(Timer::Answer, typist(self.kind).dialog_guard + ANSWER_PATIENCE);
                self.go_on_answering(&dialog, &menu);
            }
        }
        Ok(())
    }

    pub(super) fn close_dialog(&mut self, answering: Answering) {
        let declined = matches!(answering, Answering::Declined);
        self.pty.port.write(if declined { ESCAPE } else { b"\r" });
        self.hands.keys.last = Some(Instant::now());
        if declined {
            self.note_cancel();
        }
        self.hands.answering = Some(answering);
        self.senses.dialogs += 1;
        self.status.activity = self.senses.after_dialog();
        self.timers.cancel(Timer::Answer);
        self.timers.within(Timer::Answer, ANSWER_PATIENCE);
    }

    /// Takes a fresh reading of the dialog, and says whether an answer to it is under way.
    pub(super) fn go_on_answering(&mut self, dialog: &Dialog, menu: &Menu) -> bool {
        if let Some(Answering::Picking { dialog: id, option, moved }) = &mut self.hands.answering
            && *id == dialog.id
        {
            if let Some(wait) =
                typist(self.kind).dialog_guard.checked_sub(self.senses.blocked_at.elapsed())
            {
                self.timers.within(Timer::Inspect, wait);
            } else if *option == menu.selected {
                self.close_dialog(Answering::Picked(menu.clone()));
            } else if !std::mem::replace(moved, true) {
                let arrow = if *option > menu.selected { b"\x1b[B" } else { b"\x1b[A" };
                self.pty.port.write(&arrow.repeat(option.abs_diff(menu.selected)));
            }
        }
        // One dialog can follow another with no report between them.
        if matches!(&self.hands.answering, Some(Answering::Picked(old)) if !menu.options.is_empty() && old != menu)
        {
            self.dialog_closed();
        }
        self.hands.answering.is_some()
    }

    pub(super) fn answer_timed_out(&mut self) {
        if self
            .hands
            .answering
            .take_if(|answering| matches!(answering, Answering::Picked(_)))
            .is_some()
        {
            self.handled(Err("the dialog is still open; answer it again, or attach"));
        }
        self.dialog_closed();
        self.inspect();
    }

    pub(super) fn dialog_closed(&mut self) {
        self.timers.cancel(Timer::Answer);
        match self.hands.answering.take() {
            Some(Answering::Picking { .. }) => {
                self.handled(Err("that dialog has gone or changed; nothing was picked"))
            }
            Some(Answering::Picked(_)) => self.handled(Ok(())),
            Some(Answering::Declined) | None => {}
        }
    }
}
