//! Ties a comment to lines by their text, and finds them again in a later patch.

use std::ops::Range;

use super::patch::Patch;
use crate::job::Anchor;
use crate::worktree::DiffLine;

/// A longer line is quoted and known by its start.
const MAX_LINE_BYTES: usize = 500;

/// Code with fewer letters and digits, such as `}` or `end`, is everywhere. It counts as found only
/// beside one of its old neighbours.
const MIN_LETTERS: usize = 6;

fn start(line: &str) -> &str {
    &line[..line.floor_char_boundary(MAX_LINE_BYTES)]
}

/// What two lines are compared by. A line that is only indented anew stays the same.
fn essence(raw: &str) -> &str {
    start(raw).get(1..).unwrap_or_default().trim()
}

/// Whether a quote is of removed lines alone, and so of the old file.
pub(super) fn is_of_old_file(quote: &[String]) -> bool {
    quote.iter().all(|line| line.starts_with('-'))
}

/// The lines of a stretch that are in the old file, or in the new.
fn side(patch: &Patch, lines: Range<usize>, is_old: bool) -> Vec<usize> {
    let other = if is_old { DiffLine::Added } else { DiffLine::Removed };
    lines.filter(|&at| patch.lines[at].is_code() && patch.lines[at].kind != other).collect()
}

/// The anchor of some lines of one file.
pub(super) fn anchor(patch: &Patch, lines: Range<usize>) -> Anchor {
    let file = &patch.files[patch.file_of(lines.start)];
    let code = lines.clone().filter(|&at| patch.lines[at].is_code());
    let quote: Vec<String> = code.map(|at| start(patch.raw(at)).into()).collect();
    let is_old = is_of_old_file(&quote);
    let text = |at: &usize| essence(patch.raw(*at)).to_owned();
    Anchor {
        path: file.path.clone(),
        line: first_number(patch, lines.clone(), is_old),
        before: side(patch, file.lines.start..lines.start, is_old).last().map(text),
        after: side(patch, lines.end..file.lines.end, is_old).first().map(text),
        quote,
    }
}

pub(super) fn first_number(patch: &Patch, lines: Range<usize>, is_old: bool) -> u32 {
    side(patch, lines, is_old).first().map_or(0, |&at| patch.lines[at].number)
}

/// Where the patch has an anchor's lines. Of equal places, the one between the same neighbours
/// wins, and then the nearest.
pub(super) fn locate(patch: &Patch, anchor: &Anchor) -> Option<Range<usize>> {
    let file = &patch.files[patch.file_at(&anchor.path)?];
    let is_old = is_of_old_file(&anchor.quote);
    let quote = anchor.quote.iter().filter(|line| is_old || !line.starts_with('-'));
    let wanted: Vec<_> = quote.map(|line| essence(line)).collect();
    if wanted.is_empty() {
        return None;
    }
    let letters = wanted.concat().chars().filter(|c| c.is_alphanumeric()).count();
    let lines = side(patch, file.lines.clone(), is_old);
    let text = |index: Option<usize>| Some(essence(patch.raw(*lines.get(index?)?)));
    let places = lines.windows(wanted.len()).enumerate().filter_map(|(index, window)| {
        let is_same = |(&at, wanted): (&usize, &&str)| {
            essence(patch.raw(at)) == *wanted
                && (!is_old || patch.lines[at].kind == DiffLine::Removed)
        };
        if !window.iter().zip(&wanted).all(is_same) {
            return None;
        }
        let strangers = usize::from(text(index.checked_sub(1)) != anchor.before.as_deref())
            + usize::from(text(Some(index + window.len())) != anchor.after.as_deref());
        let distance = patch.lines[window[0]].number.abs_diff(anchor.line);
        let place = window[0]..window[window.len() - 1] + 1;
        (strangers < 2 || letters >= MIN_LETTERS).then_some(((strangers, distance), place))
    });
    places.min_by_key(|(rank, _)| *rank).map(|(_, place)| place)
}
