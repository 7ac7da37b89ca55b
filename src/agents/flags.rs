//! An agent's command line, taken apart so that a wake can leave out what belongs to the first start.

use crate::job::Job;

/// Which of an agent's flags take values. One that is not listed takes the next word, if that is
/// not a flag: a word is dropped as a prompt only when it surely is one.
pub(super) struct Syntax {
    pub(super) switches: &'static [&'static str],
    /// Flags that take every word up to the next flag.
    pub(super) lists: &'static [&'static str],
}

pub(super) struct Flags {
    /// The program, and any words that lead a wrapper to the agent.
    launcher: Vec<String>,
    /// Each flag with its values.
    flags: Vec<Vec<String>>,
    /// The words that the agent takes as a first message.
    prompt: Vec<String>,
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-') && word.len() > 1
}

impl Flags {
    /// The job's own command line. Once the conversation has begun, its prompt is left out.
    pub(super) fn of(job: &Job, syntax: &Syntax) -> Self {
        let spec = &job.spec;
        let configured = spec.argv.len().saturating_sub(spec.dispatch_flags).max(1);
        let (configured, dispatched) = spec.argv.split_at(configured);
        let mut all = Self { launcher: configured[..1].into(), flags: vec![], prompt: vec![] };
        for group in groups(&configured[1..], syntax) {
            if is_flag(&group[0]) && group[0] != "--" {
                all.flags.push(group);
            } else {
                all.launcher.extend(all.flags.drain(..).flatten().chain(group));
            }
        }
        for group in groups(dispatched, syntax) {
            if is_flag(&group[0]) && group[0] != "--" {
                all.flags.push(group);
            } else if !job.is_waking() {
                all.prompt.extend(group);
            }
        }
        if let Some(model) = &spec.model {
            all.add(["--model", model]);
        }
        all
    }

    /// A flag without its `=value`.
    pub(super) fn name_of(word: &str) -> &str {
        word.split('=').next().unwrap_or(word)
    }

    /// The values that any of these flags is given in a command line, in order.
    pub(super) fn values<'a>(argv: &'a [String], names: &[&str]) -> Vec<&'a str> {
        let value = |(at, word): (usize, &'a String)| match word.split_once('=') {
            Some((name, value)) if names.contains(&name) => Some(value),
            _ => argv.get(at + 1).filter(|_| names.contains(&word.as_str())).map(String::as_str),
        };
        argv.iter().enumerate().filter_map(value).collect()
    }

    pub(super) fn has(&self, names: &[&str]) -> bool {
        self.flags.iter().any(|flag| is_one_of(flag, names))
    }

    /// The last value of any of these flags.
    pub(super) fn value(&self, names: &[&str]) -> Option<&str> {
        self.flags.iter().rev().find_map(|flag| Self::values(flag, names).pop())
    }

    pub(super) fn add<const N: usize>(&mut self, words: [&str; N]) {
        self.flags.push(words.map(String::from).into());
    }

    pub(super) fn remove(&mut self, names: &[&str]) {
        self.flags.retain(|flag| !is_one_of(flag, names));
    }

    /// Removes those of these flags whose value is unwanted.
    pub(super) fn remove_if(&mut self, names: &[&str], unwanted: impl Fn(&str) -> bool) {
        self.flags.retain(|flag| !Self::values(flag, names).into_iter().any(&unwanted));
    }

    pub(super) fn into_argv(self) -> Vec<String> {
        [self.launcher, self.flags.concat(), self.prompt].concat()
    }
}

fn is_one_of(flag: &[String], names: &[&str]) -> bool {
    names.contains(&Flags::name_of(&flag[0]))
}

/// Each flag with its values, each other word alone, and `--` with all that follows it.
fn groups(words: &[String], syntax: &Syntax) -> Vec<Vec<String>> {
    let mut groups = Vec::new();
    let mut rest = words;
    while let [first, after @ ..] = rest {
        let plain_words = after.iter().take_while(|word| !is_flag(word)).count();
        let values = if first == "--" {
            after.len()
        } else if !is_flag(first) || first.contains('=') || syntax.switches.contains(&&**first) {
            0
        } else if syntax.lists.contains(&&**first) {
            plain_words
        } else {
            plain_words.min(1)
        };
        groups.push(rest[..=values].to_vec());
        rest = &after[values..];
    }
    groups
}
