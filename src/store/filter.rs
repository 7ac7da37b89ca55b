//! What a user searches for. A term matches anywhere, inside words too, so Chinese and punctuation
//! need no rules.

use memchr::arch::all::packedpair::Pair;

use crate::job::{Row, State, text};

/// Longer than anyone searches for.
const MAX_FILTER_BYTES: usize = 1000;

/// How much of the text before a match an excerpt shows.
const LEAD_CHARS: usize = 10;

type Mark = (&'static str, fn(&Row) -> bool);

/// What `s:` takes beside the states.
const MARKS: [Mark; 4] = [
    ("reaped", |row| row.reaped),
    ("pinned", |row| row.pinned),
    ("archived", |row| row.archived),
    ("unread", |row| row.unread),
];

/// Words that must all match, `"a phrase"`, `s:STATE` and `a:AGENT`.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    states: Vec<String>,
    agents: Vec<String>,
    pub(super) terms: Vec<Term>,
}

impl Filter {
    pub fn parse(filter: &str) -> Result<Self, String> {
        if filter.len() > MAX_FILTER_BYTES {
            return Err(format!("a search may have {MAX_FILTER_BYTES} bytes"));
        }
        let (filter, mut parsed) = (fold(filter).replace('\0', ""), Self::default());
        let quoted = filter.matches('"').count().is_multiple_of(2);
        for (index, part) in filter.split(|c| c == '"' && quoted).enumerate() {
            if index % 2 == 1 {
                parsed.terms.extend((!part.is_empty()).then(|| Term::new(part)));
                continue;
            }
            for word in part.split_whitespace() {
                match word.split_once(':') {
                    Some(("s", state)) => parsed.states.push(state.replace('-', "_")),
                    Some(("a", agent)) => parsed.agents.push(agent.into()),
                    _ => parsed.terms.push(Term::new(word)),
                }
            }
        }
        let names = State::ALL.map(State::name).into_iter().chain(MARKS.map(|mark| mark.0));
        let names: Vec<_> = names.collect();
        match parsed.states.iter().find(|state| !names.iter().any(|name| name.starts_with(*state)))
        {
            Some(state) => {
                Err(format!("no state is named `{state}`; they are {}", names.join(", ")))
            }
            None => Ok(parsed),
        }
    }

    pub fn has_terms(&self) -> bool {
        !self.terms.is_empty()
    }

    /// Whether the row passes `s:` and `a:`. Several of either mean any of them.
    pub fn admits(&self, row: &Row) -> bool {
        let is = |state: &String| {
            row.state.name().starts_with(state)
                || MARKS.iter().any(|(name, holds)| name.starts_with(state) && holds(row))
        };
        let by = |agent: &String| fold(&row.agent).starts_with(agent);
        (self.states.is_empty() || self.states.iter().any(is))
            && (self.agents.is_empty() || self.agents.iter().any(by))
    }
}

/// Lower case, letter for letter, as the index has it.
fn fold(text: &str) -> String {
    let lower = |c: char| match c {
        'ς' => 'σ',
        'İ' => c,
        _ => c.to_lowercase().next().unwrap_or(c),
    };
    text.chars().map(lower).collect()
}

#[derive(Clone, Debug)]
pub(super) struct Term {
    /// Folded, and never empty.
    pub text: String,
    /// Where its rarest byte is, unless it has a letter whose capital is not ASCII.
    anchor: Option<usize>,
}

impl Term {
    fn new(text: &str) -> Self {
        let plain = text.chars().all(|c| c.is_ascii() || !c.is_lowercase());
        let rarest = Pair::new(text.as_bytes()).map_or(0, |pair| pair.index1().into());
        Self { text: text.into(), anchor: plain.then_some(rarest) }
    }

    /// Whether the text has it, in any case. Folding the text first is ten times as slow.
    pub fn is_in(&self, text: &str) -> bool {
        let Some(anchor) = self.anchor else { return fold(text).contains(&self.text) };
        let (term, text) = (self.text.as_bytes(), text.as_bytes());
        let byte = term[anchor];
        memchr::memchr2_iter(byte, byte.to_ascii_uppercase(), text)
            .filter_map(|at| text[at.checked_sub(anchor)?..].get(..term.len()))
            .any(|found| found.eq_ignore_ascii_case(term))
    }

    /// Whether it is in what the row itself shows.
    pub fn is_on(&self, row: &Row) -> bool {
        let branch = row.worktree.as_ref().map_or("", |worktree| &worktree.branch);
        [&row.name, &*row.cwd.to_string_lossy(), branch, row.text()]
            .iter()
            .any(|text| self.is_in(text))
            || row.id.has_prefix(&self.text)
    }

    /// One line of a text that has it, from just before it.
    pub fn excerpt(&self, text: &str) -> String {
        let folded = fold(text);
        let before = folded.find(&self.text).map_or(0, |at| folded[..at].chars().count());
        let start =
            text.char_indices().nth(before.saturating_sub(LEAD_CHARS)).map_or(0, |(at, _)| at);
        [if start > 0 { "…" } else { "" }, &text::line(&text[start..])].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_to_a_term_finds_what_folding_the_text_would() {
        let mut rng = fastrand::Rng::with_seed(1);
        let letters: Vec<_> = "aAqQ -缓öÖΣςİ".chars().collect();
        let mut text = |most| -> String {
            (0..rng.usize(1..most)).filter_map(|_| rng.choice(&letters)).collect()
        };
        for _ in 0..20_000 {
            let (term, text) = (Term::new(&fold(&text(4))), text(30));
            assert_eq!(term.is_in(&text), fold(&text).contains(&term.text), "{term:?} in {text}");
        }
    }
}
