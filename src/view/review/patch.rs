//! A patch, read into files and numbered lines.

use std::ops::Range;

use crate::job::text;
use crate::protocol::client::Changes;
use crate::worktree::{DiffLine, LEFT_OUT};

/// A file's patch with more lines, or more bytes, is not read line by line.
const MAX_LINES: usize = 2000;
const MAX_BYTES: usize = 200_000;

/// How the names of lock files, bundles and the like end.
const GENERATED_NAMES: [&str; 10] = [
    ".lock",
    "-lock.json",
    "-lock.yaml",
    "go.sum",
    ".min.js",
    ".min.css",
    ".js.map",
    ".css.map",
    ".pb.go",
    "_pb2.py",
];

/// What a generator writes in the first lines of a file, and how many lines that can be.
const GENERATED_MARKS: [&str; 2] = ["@generated", "DO NOT EDIT"];
const MARK_LINES: u32 = 5;

pub(super) struct PatchLine {
    /// A header here is git's note that the line above has no line end.
    pub(super) kind: DiffLine,
    /// In the old file for a removed line, and otherwise in the new one.
    pub(super) number: u32,
    /// Where it is in the new file, or for a removed line where it would be.
    pub(super) place: u32,
    /// Where the patch has it, with its sign.
    range: Range<usize>,
}

impl PatchLine {
    pub(super) fn is_code(&self) -> bool {
        !matches!(self.kind, DiffLine::Header | DiffLine::Hunk)
    }
}

#[derive(Default)]
pub(super) struct File {
    pub(super) path: String,
    pub(super) renamed_from: Option<String>,
    /// What is worth saying of it, such as "new" or "binary".
    pub(super) notes: Vec<String>,
    /// Whether its lines are hidden until they are asked for.
    pub(super) is_summarised: bool,
    pub(super) added: usize,
    pub(super) removed: usize,
    /// Its part of [`Patch::lines`].
    pub(super) lines: Range<usize>,
    /// How many digits its line numbers need.
    pub(super) digits: usize,
}

#[derive(Default)]
pub(in crate::view) struct Patch {
    text: String,
    pub(super) digest: String,
    pub(super) has_review: bool,
    pub(super) files: Vec<File>,
    pub(super) lines: Vec<PatchLine>,
}

impl Patch {
    pub(in crate::view) fn read(changes: Changes) -> Self {
        let Changes { patch: text, digest, generated, has_review } = changes;
        let (mut files, mut lines) = (Vec::<File>::new(), Vec::new());
        let (mut old, mut new) = (0, 0);
        for (kind, line) in DiffLine::classify(&text) {
            if let Some(names) = line.strip_prefix("diff --git ") {
                let lines = lines.len()..lines.len();
                files.push(File { path: second_name(names), lines, ..File::default() });
            }
            let Some(file) = files.last_mut() else { continue };
            let kind = match kind {
                DiffLine::Header => {
                    file.read_header(line);
                    continue;
                }
                DiffLine::Hunk => {
                    old = start_of(line, '-');
                    new = start_of(line, '+');
                    kind
                }
                _ if line.starts_with('\\') => DiffLine::Header,
                _ => kind,
            };
            let start = line.as_ptr().addr() - text.as_ptr().addr();
            let number = if kind == DiffLine::Removed { old } else { new };
            lines.push(PatchLine { kind, number, place: new, range: start..start + line.len() });
            file.lines.end = lines.len();
            file.digits = file.digits.max(number.max(1).ilog10() as usize + 1);
            file.added += usize::from(kind == DiffLine::Added);
            file.removed += usize::from(kind == DiffLine::Removed);
            old += u32::from(matches!(kind, DiffLine::Removed | DiffLine::Context));
            new += u32::from(matches!(kind, DiffLine::Added | DiffLine::Context));
        }
        let patch = Self { text, digest, has_review, files: Vec::new(), lines };
        let generated: std::collections::HashSet<_> = generated.into_iter().collect();
        for file in &mut files {
            patch.describe(file, generated.contains(&file.path));
        }
        Self { files, ..patch }
    }

    /// Adds what only the file's lines can tell.
    fn describe(&self, file: &mut File, is_marked_generated: bool) {
        let lines = &self.lines[file.lines.clone()];
        let head = lines.iter().take_while(|line| line.place <= MARK_LINES);
        let is_generated = is_marked_generated
            || GENERATED_NAMES.iter().any(|end| file.path.ends_with(end))
            || head.filter(|line| line.kind != DiffLine::Removed).any(|line| {
                GENERATED_MARKS.iter().any(|mark| self.text[line.range.clone()].contains(mark))
            });
        let bytes: usize = lines.iter().map(|line| line.range.len()).sum();
        let is_huge = lines.len() > MAX_LINES || bytes > MAX_BYTES;
        let ends_in_crlf = |kind| {
            let line = lines.iter().find(|line| line.kind == kind)?;
            Some(self.text[line.range.end..].starts_with('\r'))
        };
        let ends = ends_in_crlf(DiffLine::Removed).zip(ends_in_crlf(DiffLine::Added));
        let notes = [
            (is_generated, "generated"),
            (is_huge, "large"),
            (ends == Some((false, true)), "now CRLF"),
            (ends == Some((true, false)), "now LF"),
        ];
        file.notes.extend(notes.iter().filter(|(holds, _)| *holds).map(|&(_, note)| note.into()));
        file.is_summarised |= is_generated || is_huge;
    }

    /// A line as the patch has it.
    pub(super) fn raw(&self, line: usize) -> &str {
        &self.text[self.lines[line].range.clone()]
    }

    /// A line of code without its sign.
    pub(super) fn code(&self, line: usize) -> &str {
        self.raw(line).get(1..).unwrap_or_default()
    }

    /// The index of the file that has this line.
    pub(super) fn file_of(&self, line: usize) -> usize {
        self.files.partition_point(|file| file.lines.end <= line)
    }

    /// The index of the file that has this path, or had it before it was renamed.
    pub(super) fn file_at(&self, path: &str) -> Option<usize> {
        let was_there = |file: &File| file.renamed_from.as_deref() == Some(path);
        let is_there = self.files.iter().position(|file| file.path == path);
        is_there.or_else(|| self.files.iter().position(was_there))
    }

    /// The lines of the hunk that has this line, without its heading.
    pub(super) fn hunk_of(&self, line: usize) -> Range<usize> {
        let is_heading = |line: &PatchLine| line.kind == DiffLine::Hunk;
        let start = self.lines[..=line].iter().rposition(is_heading).map_or(0, |at| at + 1);
        let length = self.lines[start..].iter().position(is_heading);
        start..length.map_or(self.lines.len(), |length| start + length)
    }
}

impl File {
    fn read_header(&mut self, line: &str) {
        if let Some(name) = line.strip_prefix("rename from ") {
            let name = unquote(name);
            self.notes.push(format!("renamed from {}", text::line(&name)));
            self.renamed_from = Some(name);
        } else if let Some(name) = line.strip_prefix("rename to ") {
            self.path = unquote(name);
        } else if let Some(mode) = line.strip_prefix("new file mode ") {
            self.notes.push(if mode == "120000" { "new link" } else { "new" }.into());
        } else if line.starts_with("deleted file ") {
            self.notes.push("deleted".into());
            self.is_summarised = true;
        } else if let Some(mode) = line.strip_prefix("new mode ") {
            let note = if mode == "100755" { "now executable" } else { "no longer executable" };
            self.notes.push(note.into());
        } else if line.starts_with("Binary files ") {
            self.notes.push("binary".into());
        } else if let Some(counts) = line.strip_prefix(LEFT_OUT) {
            let mut counts = counts.split(' ').map(|count| count.parse().unwrap_or(0));
            self.added = counts.next().unwrap_or(0);
            self.removed = counts.next().unwrap_or(0);
            self.notes.push("too large to show".into());
        }
    }
}

/// The first number of one side of a hunk's heading, such as `@@ -3,7 +3,8 @@`.
fn start_of(heading: &str, sign: char) -> u32 {
    let side = heading.split(' ').find_map(|word| word.strip_prefix(sign));
    side.and_then(|side| side.split(',').next()?.parse().ok()).unwrap_or(0)
}

/// Takes `a/NAME b/NAME`. Where the two differ, a later line of the header has the new one.
fn second_name(names: &str) -> String {
    let name = unquote(names.get(names.len() / 2 + 1..).unwrap_or_default());
    name.strip_prefix("b/").unwrap_or(&name).into()
}

/// Undoes git's quoting of a name that has a quote, a backslash or a control character.
fn unquote(name: &str) -> String {
    let Some(inside) = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return name.into();
    };
    let (mut plain, mut chars) = (String::new(), inside.chars());
    while let Some(c) = chars.next() {
        let Some(escaped) = (c == '\\').then(|| chars.next()).flatten() else {
            plain.push(c);
            continue;
        };
        plain.push(match (escaped, "abtnvfr".find(escaped)) {
            (_, Some(index)) => char::from(7 + index as u8),
            ('0'..='3', _) => {
                let digits: String = [escaped].into_iter().chain(chars.by_ref().take(2)).collect();
                u8::from_str_radix(&digits, 8).map_or(char::REPLACEMENT_CHARACTER, char::from)
            }
            _ => escaped,
        });
    }
    plain
}
