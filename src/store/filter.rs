//! What a user searches for. A term matches anywhere, inside words too, so Chinese and punctuation
//! need no rules.

use regex::{Regex, RegexBuilder};

use crate::job::{Row, RowState, WorktreeStatus, text};

/// Longer than anyone searches for.
const MAX_FILTER_BYTES: usize = 1000;

/// How much of the text before a match an excerpt shows.
const LEAD_CHARS: usize = 10;

type Mark = (&'static str, fn(&Row) -> bool);

/// What `s:` takes beside the states.
const MARKS: [Mark; 8] = [
    ("reaped", |row| row.reaped),
    ("pinned", |row| row.pinned),
    ("archived", |row| row.archived),
    ("unread", |row| row.unread),
    ("empty", |row| has_status(row, WorktreeStatus::Empty)),
    ("ready", |row| has_status(row, WorktreeStatus::Ready)),
    ("conflicts", |row| has_status(row, WorktreeStatus::Conflicts)),
    ("landed", |row| has_status(row, WorktreeStatus::Landed)),
];

fn has_status(row: &Row, status: WorktreeStatus) -> bool {
    row.worktree.as_ref().is_some_and(|tree| tree.status == status)
}

/// Words that must all match, `"a phrase"`, `s:STATE` and `a:AGENT`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    states: Vec<String>,
    agents: Vec<String>,
    pub(super) terms: Vec<Term>,
}

impl Filter {
    pub(crate) fn parse(filter: &str) -> Result<Self, String> {
        if filter.len() > MAX_FILTER_BYTES {
            return Err(format!("a search may have {MAX_FILTER_BYTES} bytes"));
        }
        let filter = filter.replace('\0', "");
        let mut parsed = Self::default();
        // A phrase that is still being typed has no closing quote.
        for (index, part) in filter.split('"').enumerate() {
            if index % 2 == 1 {
                parsed.terms.extend(Term::new(part));
                continue;
            }
            for word in part.split_whitespace() {
                match word.split_once(':') {
                    Some(("s" | "S", state)) => {
                        parsed.states.push(state.to_lowercase().replace('-', "_"))
                    }
                    Some(("a" | "A", agent)) => parsed.agents.push(agent.to_lowercase()),
                    _ => parsed.terms.extend(Term::new(word)),
                }
            }
        }
        let names = RowState::ALL.map(RowState::name).into_iter().chain(MARKS.map(|mark| mark.0));
        let names: Vec<_> = names.collect();
        match parsed.states.iter().find(|state| !names.iter().any(|name| name.starts_with(*state)))
        {
            Some(state) => {
                Err(format!("no state is named `{state}`; they are {}", names.join(", ")))
            }
            None => Ok(parsed),
        }
    }

    pub(crate) fn has_terms(&self) -> bool {
        !self.terms.is_empty()
    }

    /// Whether the row passes `s:` and `a:`. Several of either mean any of them.
    pub(crate) fn admits(&self, row: &Row) -> bool {
        let is = |state: &String| {
            let mut marks = MARKS.iter().filter(|(name, _)| name.starts_with(state));
            // Only the first counts, so that `s:re` stays `s:reaped`.
            row.state.name().starts_with(state) || marks.next().is_some_and(|(_, holds)| holds(row))
        };
        let by = |agent: &String| row.agent.to_lowercase().starts_with(agent);
        (self.states.is_empty() || self.states.iter().any(is))
            && (self.agents.is_empty() || self.agents.iter().any(by))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Term {
    /// As it was typed, and never empty. A space between its words stands for any white space.
    pub text: String,
    pattern: Regex,
}

impl Term {
    fn new(phrase: &str) -> Option<Self> {
        let words: Vec<_> = phrase.split_whitespace().collect();
        let escaped: Vec<_> = words.iter().map(|word| regex::escape(word)).collect();
        let pattern =
            RegexBuilder::new(&escaped.join(r"\s+")).case_insensitive(true).build().ok()?;
        (!words.is_empty()).then(|| Self { text: words.join(" "), pattern })
    }

    /// Where the text first has it, in any case.
    fn find(&self, text: &str) -> Option<usize> {
        self.pattern.find(text).map(|found| found.start())
    }

    pub(crate) fn is_in(&self, text: &str) -> bool {
        self.pattern.is_match(text)
    }

    /// Whether it is in what the row itself shows.
    pub(crate) fn is_on(&self, row: &Row) -> bool {
        let branch = row.worktree.as_ref().map_or("", |worktree| &worktree.branch);
        [&row.name, &row.title, &*row.cwd.to_string_lossy(), branch, row.text()]
            .iter()
            .any(|text| self.is_in(text))
            || row.id.has_prefix(&self.text.to_lowercase())
    }

    /// One line of a text that has it, from just before it.
    pub(crate) fn excerpt(&self, text: &str) -> String {
        let before = &text[..self.find(text).unwrap_or(0)];
        let start = before.char_indices().nth_back(LEAD_CHARS - 1).map_or(0, |(at, _)| at);
        [if start > 0 { "…" } else { "" }, &text::line(&text[start..])].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_matches_in_any_case_across_line_breaks_and_is_never_a_pattern() {
        let is_in = |term: &str, text| Term::new(term).unwrap().is_in(text);
        assert!(is_in("öl жук", "ÖL\n  ЖУК") && is_in("ΟΔΟΣ", "οδος") && is_in("a.*b(", "xA.*B(y"));
        assert!(!is_in("a.c", "abc") && !is_in("a b", "ab"));
        assert!(
            Term::new(" ").is_none() && Term::new(&"k ".repeat(MAX_FILTER_BYTES / 2)).is_some()
        );
    }
}
