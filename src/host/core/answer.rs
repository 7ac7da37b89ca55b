//! The keys that give one answer to a dialog: moving to an option, ticking some, and writing in a
//! field. Each key is pressed only once the screen shows what the last one did.

use crate::agents::TextEntry;
use crate::job::Filling;
use crate::terminal::reading::Menu;

/// The option that takes words.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub(super) option: usize,
    pub(super) entry: TextEntry,
}

/// What to do next.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    Wait,
    Press(String),
    /// The dialog shows the whole answer, and Enter would give it.
    Confirm,
}

/// All of a menu that a key of an answer changes.
#[derive(PartialEq, Eq)]
struct MenuState {
    selected: Option<usize>,
    ticked: Vec<bool>,
    field: Option<String>,
}

pub(super) struct Answer {
    /// Where Enter is to be pressed. The button below a list of boxes comes after the last.
    target: usize,
    filling: Filling,
    field: Option<Field>,
    /// What the field showed before the text was pasted, once it has been.
    placeholder: Option<String>,
    /// The menu as it was when the last key was pressed.
    before_key: Option<MenuState>,
}

impl Answer {
    pub(super) fn new(target: usize, filling: Filling, field: Option<Field>) -> Self {
        let field = field.filter(|_| filling.text.is_some());
        Self { target, filling, field, placeholder: None, before_key: None }
    }

    /// Whether the screen may have a field of notes below the options.
    pub(super) fn uses_notes(&self) -> bool {
        self.field.is_some_and(|field| field.entry == TextEntry::InNotes)
    }

    /// Whether two readings differ only by what this answer's own keys do.
    pub(super) fn explains(&self, before: &Menu, after: &Menu) -> bool {
        let written = self.field.filter(|_| self.placeholder.is_some()).map(|field| field.option);
        let mut options = before.options.iter().zip(&after.options).enumerate();
        // A form's heading marks a question as soon as it has an answer, and a growing field
        // pushes the top of a dialog out of sight.
        let is_filling = self.before_key.is_some() && !self.filling.is_empty();
        let has_same_body = if is_filling {
            before.body.last() == after.body.last()
        } else {
            before.body == after.body
        };
        has_same_body
            && before.options.len() == after.options.len()
            && options.all(|(index, (old, new))| old == new || Some(index) == written)
    }

    pub(super) fn next_step(&mut self, menu: &Menu) -> Step {
        let state = MenuState {
            selected: menu.selected,
            ticked: menu.ticked.clone(),
            field: self.field.and_then(|field| shown_in(field, menu)).map(String::from),
        };
        let Some(selected) = menu.selected.filter(|_| self.before_key.as_ref() != Some(&state))
        else {
            return Step::Wait;
        };
        let step = self.plan(menu, selected);
        if matches!(step, Step::Press(_)) {
            self.before_key = Some(state);
        }
        step
    }

    fn plan(&mut self, menu: &Menu, selected: usize) -> Step {
        let toward = |option: usize| {
            let arrow = if option > selected { "\x1b[B" } else { "\x1b[A" };
            (option != selected).then(|| Step::Press(arrow.into()))
        };
        // Writing in the field is what ticks its box.
        let unwritten = self.field.filter(|_| self.placeholder.is_none()).map(|field| field.option);
        let is_wrong = |option: &usize| {
            Some(*option) != unwritten
                && menu.ticked[*option] != self.filling.ticked.contains(option)
        };
        // A paste is taken whole, so any change shows that the field has it.
        if let Some((field, placeholder)) = self.field.zip(self.placeholder.as_deref())
            && shown_in(field, menu).is_none_or(|shown| shown == placeholder)
        {
            return Step::Wait;
        }
        if let Some(option) = (0..menu.ticked.len()).find(is_wrong) {
            return toward(option).unwrap_or(Step::Press(" ".into()));
        }
        if let Some((field, text)) = self.field.zip(self.filling.text.as_deref())
            && self.placeholder.is_none()
        {
            if let Some(step) = toward(field.option) {
                return step;
            }
            let Some(placeholder) = shown_in(field, menu) else { return Step::Press("\t".into()) };
            self.placeholder = Some(placeholder.into());
            // Enter after a backslash would only begin a new line.
            let text = if text.ends_with('\\') { format!("{text} ") } else { text.into() };
            return Step::Press(format!("\x1b[200~{text}\x1b[201~"));
        }
        toward(self.target).unwrap_or(Step::Confirm)
    }
}

/// What the field shows, which is a placeholder while it is empty. `None` if it is not open.
fn shown_in(field: Field, menu: &Menu) -> Option<&str> {
    match field.entry {
        TextEntry::InNotes => menu.notes.as_deref(),
        TextEntry::InOption | TextEntry::AsReply => {
            menu.options.get(field.option).map(String::as_str)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terminal::reading;

    fn step(answer: &mut Answer, screen: &str) -> Step {
        let rows: Vec<_> = screen.lines().map(String::from).collect();
        let notes = if answer.uses_notes() { reading::menu_with_notes(&rows) } else { None };
        answer.next_step(&notes.unwrap_or_else(|| reading::menu(&rows)))
    }

    fn press(keys: &str) -> Step {
        Step::Press(keys.into())
    }

    #[test]
    fn boxes_are_ticked_and_a_field_is_written_one_seen_key_at_a_time() {
        let filling = Filling { ticked: vec![0, 1], text: Some("own".into()) };
        let mut answer =
            Answer::new(2, filling, Some(Field { option: 1, entry: TextEntry::InOption }));
        for (screen, wanted) in [
            ("❯ 1. [ ] A\n  2. [ ] Other\n     Next", press(" ")),
            ("❯ 1. [ ] A\n  2. [ ] Other\n     Next", Step::Wait),
            ("❯ 1. [✔] A\n  2. [ ] Other\n     Next", press("\x1b[B")),
            ("  1. [✔] A\n❯ 2. [ ] Other\n     Next", press("\x1b[200~own\x1b[201~")),
            ("  1. [✔] A\n❯ 2. [✔] Other\n     Next", Step::Wait),
            ("  1. [✔] A\n❯ 2. [✔] own\n     Next", press("\x1b[B")),
            ("  1. [✔] A\n  2. [✔] own\n❯    Next", Step::Confirm),
        ] {
            assert_eq!(step(&mut answer, screen), wanted, "{screen}");
        }
    }

    #[test]
    fn notes_are_opened_before_they_are_written() {
        let filling = Filling { ticked: Vec::new(), text: Some("huge".into()) };
        let mut answer =
            Answer::new(1, filling, Some(Field { option: 1, entry: TextEntry::InNotes }));
        for (screen, wanted) in [
            ("  1. S\n› 2. None", press("\t")),
            ("  1. S\n› 2. None\n\n› Add notes\n\nenter", press("\x1b[200~huge\x1b[201~")),
            ("  1. S\n› 2. None\n\n› huge\n\nenter", Step::Confirm),
        ] {
            assert_eq!(step(&mut answer, screen), wanted, "{screen}");
        }
    }
}
