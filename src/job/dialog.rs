//! A dialog that an agent has open, what it is about, and how it is answered.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What fits in a dialog's field with its options still in sight, and goes in as one paste.
pub(crate) const MAX_FIELD_CHARS: usize = 700;

/// What a dialog is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DialogKind {
    /// It asks whether something may be done.
    Permission,
    /// It asks anything else.
    Question,
    /// It asks the user to log in.
    Auth,
    /// A start that sends no report, such as onboarding or a login.
    Startup,
    /// roost's own question, whether a repository's commands may run.
    Trust,
}

/// A dialog that an agent has open. This is part of the host protocol.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialog {
    /// Differs for every dialog and whenever its wording changes. An answer names it.
    pub id: String,
    /// What it is for.
    pub kind: DialogKind,
    /// What it asks, on one line.
    pub question: String,
    /// The lines above the options.
    pub body: Vec<String>,
    /// Empty when they cannot be read.
    pub options: Vec<String>,
    /// Whether several options can be picked together.
    #[serde(default)]
    pub multiple: bool,
    /// The number of the option that takes the user's own words, counted from 1.
    #[serde(default)]
    pub text_option: Option<usize>,
}

/// What a dialog is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    /// What it asks to do.
    #[serde(flatten)]
    pub proposal: Proposal,
    /// What else the user must know, such as a reason, a warning or another directory.
    pub notes: Vec<String>,
}

/// What an agent wants to do, whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub enum Proposal {
    /// Run a shell command.
    Command {
        /// The command.
        text: String,
    },
    /// Change files.
    Edit {
        /// The change to each.
        files: Vec<FileEdit>,
    },
    /// Carry out a plan.
    Plan {
        /// In Markdown.
        text: String,
    },
}

/// A change to one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileEdit {
    /// Relative, if the file is in the job's directory.
    pub path: String,
    /// The hunks of a unified diff.
    pub diff: String,
}

/// An answer to a dialog, as a user gives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    /// The option that is known to say yes for this once.
    Yes,
    /// Close it as Esc does.
    No,
    /// These options, counted from 1.
    Numbers(Vec<usize>),
    /// The option that takes words, and in a dialog that allows several, these others too.
    Text {
        /// Counted from 1. The option that takes the words need not be among them.
        numbers: Vec<usize>,
        /// The words.
        text: String,
    },
}

/// Reads `yes`, `no`, `2` or `1,3`.
impl FromStr for Choice {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        const FORMS: &str = "it must be yes, no, a number, or numbers such as 1,3";
        match word.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(Self::Yes),
            "n" | "no" => Ok(Self::No),
            numbers => {
                let numbers = numbers.replace(',', " ");
                let numbers = numbers
                    .split_whitespace()
                    .map(|number| number.parse::<u8>().ok().map(usize::from));
                let numbers =
                    numbers.collect::<Option<Vec<_>>>().filter(|numbers| !numbers.is_empty());
                numbers.map(Self::Numbers).ok_or(FORMS)
            }
        }
    }
}

/// What a host is to do in a dialog before it presses Enter. This is part of the host protocol.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filling {
    /// The indices of the options to tick, in a dialog that allows several.
    pub ticked: Vec<usize>,
    /// What to write in the option that takes words.
    pub text: Option<String>,
}

impl Filling {
    pub(crate) fn is_empty(&self) -> bool {
        self.ticked.is_empty() && self.text.is_none()
    }
}

impl Dialog {
    /// Checks a choice, and returns the indices of the options that it means, in order. None
    /// declines. `yes` is the option that is known to be a yes for this once.
    pub fn pick(&self, choice: &Choice, yes: Option<usize>) -> Result<Vec<usize>, String> {
        let count = self.options.len();
        let mut numbers = match choice {
            Choice::No => return Ok(Vec::new()),
            _ if count == 0 => {
                return Err(
                    "this dialog's options cannot be read; attach to it, or answer no".into()
                );
            }
            Choice::Yes => {
                let yes = yes.filter(|_| !self.multiple);
                vec![
                    1 + yes
                        .ok_or_else(|| format!("no option is a plain yes; pick 1 to {count}"))?,
                ]
            }
            Choice::Numbers(numbers) => numbers.clone(),
            Choice::Text { numbers, text } => [&numbers[..], &[self.field_for(text)?]].concat(),
        };
        numbers.sort_unstable();
        numbers.dedup();
        if let Some(number) = numbers.iter().find(|number| !(1..=count).contains(number)) {
            return Err(format!("there is no option {number}; pick 1 to {count}"));
        }
        if numbers.is_empty() || numbers.len() > 1 && !self.multiple {
            return Err(format!("this dialog takes one option; pick 1 to {count}"));
        }
        Ok(numbers.into_iter().map(|number| number - 1).collect())
    }

    /// The number of the option of a question whose label is this, in any case.
    pub(crate) fn option_labelled(&self, label: &str) -> Option<usize> {
        let has_label = |option: &String| {
            option.split(" · ").next().is_some_and(|own| own.eq_ignore_ascii_case(label))
        };
        let option = self.options.iter().position(has_label);
        option.filter(|_| self.kind == DialogKind::Question).map(|option| option + 1)
    }

    /// The number of the option that can take this text.
    fn field_for(&self, text: &str) -> Result<usize, String> {
        const INSTEAD: &str = "`roost reply --now` declines the dialog and sends any text";
        let number = self.text_option.ok_or_else(|| format!("no option takes words; {INSTEAD}"))?;
        match text.trim().chars().count() {
            0 => Err("the text is empty".into()),
            1..=MAX_FIELD_CHARS => Ok(number),
            _ => Err(format!("a dialog takes {MAX_FIELD_CHARS} characters; {INSTEAD}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pick(multiple: bool, choice: Choice) -> Result<Vec<usize>, String> {
        let dialog = Dialog {
            id: String::new(),
            kind: DialogKind::Question,
            question: String::new(),
            body: Vec::new(),
            options: ["Yes", "B", "Other"].map(String::from).into(),
            multiple,
            text_option: Some(3),
        };
        dialog.pick(&choice, Some(0))
    }

    fn words(numbers: &[usize], text: &str) -> Choice {
        Choice::Text { numbers: numbers.into(), text: text.into() }
    }

    #[test]
    fn several_options_are_taken_only_by_a_dialog_that_allows_them() {
        assert_eq!(pick(true, "2, 1 2".parse().unwrap()), Ok(vec![0, 1]));
        assert_eq!(pick(true, words(&[1], "more")), Ok(vec![0, 2]));
        assert_eq!(pick(false, words(&[3], "more")), Ok(vec![2]));
        for choice in ["1,2".parse().unwrap(), words(&[1], "more")] {
            assert!(pick(false, choice).unwrap_err().contains("takes one option"));
        }
    }

    #[test]
    fn a_choice_that_the_dialog_cannot_take_is_refused_with_the_cause() {
        for (choice, cause) in [
            ("0".parse().unwrap(), "no option 0"),
            ("1,4".parse().unwrap(), "no option 4"),
            (Choice::Yes, "no option is a plain yes"),
            (words(&[], " "), "empty"),
            (words(&[], &"x".repeat(MAX_FIELD_CHARS + 1)), "reply --now"),
        ] {
            assert!(pick(true, choice).unwrap_err().contains(cause), "{cause}");
        }
        assert!(["", ",", "1 or 2", "2027"].iter().all(|word| word.parse::<Choice>().is_err()));
    }
}
