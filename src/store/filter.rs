//! What a user searches for. A term matches anywhere, inside words too, so Chinese and punctuation
//! need no rules.

use memchr::arch::all::packedpair::Pair;

use crate::job::{Row, RowState, text};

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
        let (filter, mut parsed) = (fold(filter).replace('\0', ""), Self::default());
        // A phrase that is still being typed has no closing quote.
        for (index, part) in filter.split('"').enumerate() {
            if index % 2 == 1 {
                parsed.terms.extend(Term::new(part));
                continue;
            }
            for word in part.split_whitespace() {
                match word.split_once(':') {
                    Some(("s", state)) => parsed.states.push(state.replace('-', "_")),
                    Some(("a", agent)) => parsed.agents.push(agent.into()),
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
            row.state.name().starts_with(state)
                || MARKS.iter().any(|(name, holds)| name.starts_with(state) && holds(row))
        };
        let by = |agent: &String| fold(&row.agent).starts_with(agent);
        (self.states.is_empty() || self.states.iter().any(is))
            && (self.agents.is_empty() || self.agents.iter().any(by))
    }
}

/// Lower case, letter for letter, as the index has it.
fn lower(c: char) -> char {
    match c {
        'ς' => 'σ',
        'İ' => c,
        _ => c.to_lowercase().next().unwrap_or(c),
    }
}

fn fold(text: &str) -> String {
    text.chars().map(lower).collect()
}

#[derive(Clone, Debug)]
pub(super) struct Term {
    /// Folded, and never empty. A space between its words stands for any white space.
    pub text: String,
    /// How many letters come before the rarest one of its first word.
    before_rarest: usize,
    /// The last byte of each form of that letter. Only where a text has one is it looked at.
    signs: [u8; 3],
}

impl Term {
    fn new(phrase: &str) -> Option<Self> {
        let words: Vec<_> = phrase.split_whitespace().collect();
        let first = words.first()?;
        let rarest = Pair::new(first.as_bytes()).map_or(0, |pair| pair.index1().into());
        let (before, rest) = first.split_at(first.floor_char_boundary(rarest));
        let letter = rest.chars().next()?;
        let forms =
            [letter, letter.to_uppercase().next()?, if letter == 'σ' { 'ς' } else { letter }];
        Some(Self {
            text: words.join(" "),
            before_rarest: before.chars().count(),
            signs: forms.map(|form| form.to_string().into_bytes().pop().unwrap_or_default()),
        })
    }

    /// Where the text first has it, in any case.
    fn find(&self, text: &str) -> Option<usize> {
        let begins = |rest: &str| {
            let mut rest = rest.chars();
            self.text.chars().all(|wanted| match rest.next() {
                Some(found) if wanted == ' ' && found.is_whitespace() => {
                    rest = rest.as_str().trim_start().chars();
                    true
                }
                found => found.map(lower) == Some(wanted),
            })
        };
        let [a, b, c] = self.signs;
        memchr::memchr3_iter(a, b, c, text.as_bytes())
            .filter_map(|at| Some(text.get(..=at)?.char_indices().nth_back(self.before_rarest)?.0))
            .find(|&start| begins(&text[start..]))
    }

    pub(crate) fn is_in(&self, text: &str) -> bool {
        self.find(text).is_some()
    }

    /// Whether it is in what the row itself shows.
    pub(crate) fn is_on(&self, row: &Row) -> bool {
        let branch = row.worktree.as_ref().map_or("", |worktree| &worktree.branch);
        [&row.name, &*row.cwd.to_string_lossy(), branch, row.text()]
            .iter()
            .any(|text| self.is_in(text))
            || row.id.has_prefix(&self.text)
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
    fn the_quick_way_to_a_term_finds_what_folding_the_text_would() {
        let mut rng = fastrand::Rng::with_seed(1);
        let letters: Vec<_> = "aAqQ \n-缓öÖЖжрРßΣςİ".chars().collect();
        let mut text = |most| -> String {
            (0..rng.usize(1..most)).filter_map(|_| rng.choice(&letters)).collect()
        };
        for _ in 0..20_000 {
            let (Some(term), text) = (Term::new(&fold(&text(5))), text(30)) else { continue };
            let expected = fold(&text::line(&text)).contains(&term.text);
            assert_eq!(term.is_in(&text), expected, "{term:?} in {text}");
        }
    }
}
