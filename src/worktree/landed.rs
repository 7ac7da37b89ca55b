//! Whether a branch's change is in its target, as after a squash or a rebase.
//!
//! It is, if merging the branch into some commit of the target would change nothing. Each file is
//! merged by itself, as `git merge` would run the drivers that an agent can choose.

use std::collections::HashMap;

use super::git::{Git, ScratchFile};

/// How many of the target's commits that touch the same files are searched.
const MAX_CANDIDATES: usize = 50;

/// A path in one tree. Where it is absent, both fields are zeroes.
#[derive(PartialEq, Eq)]
struct Version {
    mode: String,
    object: String,
}

struct Change {
    before: Version,
    after: Version,
}

/// Each path that differs between two commits.
fn changes(git: &Git, from: &str, to: &str) -> Result<HashMap<Vec<u8>, Change>, String> {
    let listing =
        git.run(&["diff-tree", "-r", "-z", "--no-abbrev", "--ignore-submodules=none", from, to])?;
    let fields: Vec<_> = listing.split(|&byte| byte == 0).collect();
    let entries = fields.chunks_exact(2).map(|entry| {
        let header = String::from_utf8_lossy(entry[0]);
        let words: Vec<_> = header.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old_object, new_object, _] = words[..] else {
            return Err(format!("git listed a change as `{header}`"));
        };
        let before = Version { mode: old_mode.into(), object: old_object.into() };
        let after = Version { mode: new_mode.into(), object: new_object.into() };
        Ok((entry[1].to_vec(), Change { before, after }))
    });
    entries.collect()
}

/// Whether `other` is a later version of the file that has the whole change in it.
fn includes(git: &Git, other: &Version, change: &Change) -> Result<bool, String> {
    let versions = [other, &change.before, &change.after];
    let are_files = versions.iter().all(|version| version.mode.starts_with("100"));
    let has_mode = change.before.mode == change.after.mode || other.mode == change.after.mode;
    if !are_files || !has_mode {
        return Ok(false);
    }
    let [other, before, after] =
        versions.map(|version| git.run(&["cat-file", "blob", &version.object]));
    let other = other?;
    let files = [
        ScratchFile::holding(&other)?,
        ScratchFile::holding(&before?)?,
        ScratchFile::holding(&after?)?,
    ];
    let [ours, base, theirs] = files.each_ref().map(ScratchFile::path);
    // It fails at a conflict, and for a binary file.
    Ok(git.run(&["merge-file", "-p", &ours, &base, &theirs]).is_ok_and(|merged| merged == other))
}

pub(super) fn has_landed(git: &Git, commit: &str, target: &str) -> Result<bool, String> {
    let fork_point = git.text(&["merge-base", target, commit])?;
    let wanted = changes(git, &fork_point, commit)?;
    if wanted.is_empty() {
        return Ok(false);
    }
    let mut query = format!("{fork_point}..{target}\n--\n").into_bytes();
    query.extend(wanted.keys().flat_map(|path| path.iter().chain(b"\n")));
    let candidates = git.feed(&["rev-list", "--reverse", "--stdin"], &query)?;
    let candidates = String::from_utf8_lossy(&candidates);
    for candidate in [target].into_iter().chain(candidates.lines().take(MAX_CANDIDATES)) {
        let differences = changes(git, commit, candidate)?;
        let is_included = |(path, change): (&Vec<u8>, &Change)| match differences.get(path) {
            Some(difference) => includes(git, &difference.after, change) == Ok(true),
            None => true,
        };
        if wanted.iter().all(is_included) {
            return Ok(true);
        }
    }
    Ok(false)
}
