//! What keys can be bound to, and the bindings in force. The settings, the view's help and the
//! table in docs/view.md all come from the one list here.

use serde::Deserialize;

use super::Key;

/// One line of the list of actions.
pub struct ActionInfo {
    pub(crate) action: KeyAction,
    /// Its name in the `[keys]` table of the settings.
    pub name: &'static str,
    /// The keys that it has unless the settings give another, separated by spaces.
    pub default_keys: &'static str,
    /// What it does, as the help words it.
    pub help: &'static str,
}

macro_rules! actions {
    ($($action:ident $name:literal $keys:literal $help:literal)*) => {
        /// Something that a key does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
        pub(crate) enum KeyAction {
            $(#[serde(rename = $name)] $action,)*
        }

        /// Every action, in the order of the help.
        pub const ACTIONS: &[ActionInfo] =
            &[$(ActionInfo {
            action: KeyAction::$action,
            name: $name,
            default_keys: $keys,
            help: $help,
        },)*];
    };
}

actions! {
    Open "open" "enter" "Open the job, or send what is typed"
    Detach "detach" "ctrl+z" "Come back from an open job"
    Peek "peek" "space" "Peek and reply"
    SendNow "send_now" "alt+enter" "Interrupt the turn and send the reply"
    Next "next" "tab" "Go to the next job that needs input; complete an @ or a /"
    OpenNext "open_next" "alt+n" "Open the next job that needs input, even from an open one"
    Up "up" "up" "Move up"
    Down "down" "down" "Move down"
    PageUp "page_up" "pgup" "Move or scroll a page up"
    PageDown "page_down" "pgdn" "Move or scroll a page down"
    Fold "fold" "left" "Fold the group; in a peek, the previous tab"
    Unfold "unfold" "right" "Unfold the group; in a peek, the next tab"
    Interrupt "interrupt" "ctrl+k" "Interrupt the turn"
    Stop "stop" "ctrl+x" "Stop; again within 2 s to remove"
    Undo "undo" "ctrl+u" "Undo a removal, within 5 s"
    Mark "mark" "ctrl+v" "Mark, to stop, archive or reply to several"
    Pin "pin" "ctrl+t" "Pin or unpin"
    Rename "rename" "ctrl+r" "Rename"
    Archive "archive" "ctrl+a" "Archive or unarchive"
    Dismiss "dismiss" "ctrl+d" "Mark a question done, or discard a draft"
    Withdraw "withdraw" "ctrl+w" "In a peek, take back the last unsent reply"
    Resend "resend" "ctrl+y" "In a peek, resend held and uncertain replies"
    Copy "copy" "alt+c" "Copy the last answer"
    HandOver "hand_over" "alt+h" "Hand the last answer to another job or a new one"
    Review "review" "alt+v" "Review the job's changes"
    NextHunk "next_hunk" "n" "In a review, go to the next hunk or match"
    PreviousHunk "previous_hunk" "p" "In a review, go to the previous hunk or match"
    NextFile "next_file" "]" "In a review, go to the next file"
    PreviousFile "previous_file" "[" "In a review, go to the previous file"
    Files "files" "f" "In a review, pick a file"
    Search "search" "/" "In a review, search the changes"
    Select "select" "v" "In a review, begin a range of lines"
    Comment "comment" "c" "In a review, write or change a comment"
    NextComment "next_comment" "t" "In a review, go to the next comment"
    DeleteComment "delete_comment" "d" "In a review, delete the comment"
    SendComments "send_comments" "s" "In a review, send the comments as one reply"
    MarkReviewed "mark_reviewed" "m" "In a review, mark these changes as reviewed"
    SinceReview "since_review" "r" "In a review, show all, or what is new since the last"
    Edit "edit" "alt+e" "Open the job's directory, or a review's line, in your editor"
    Shell "shell" "alt+s" "Open a shell in the job's directory"
    Command "command" "alt+x" "Run a command in the job's directory"
    Land "land" "alt+l" "Show what will land, and land it"
    Check "check" "alt+t" "Run the project's check"
    SendFailure "send_failure" "alt+y" "Send a failed check, or CI's log, to the agent"
    Update "update" "alt+u" "Update the worktree from its target"
    SetUp "set_up" "alt+w" "Repeat the project's set-up"
    RemoveLanded "remove_landed" "alt+z" "Remove every job that has landed"
    PullRequest "pull_request" "" "Commit and push the job's work, and open a pull request"
    DraftPullRequest "draft_pull_request" "" "Open a pull request as a draft"
    CopyPullRequest "copy_pull_request" "" "Copy the address of the job's pull request"
    NextAgent "next_agent" "alt+a" "Go to the next agent that was given the same task"
    Pick "pick" "alt+p" "Keep this agent's job, and discard the others for its task"
    Find "find" "ctrl+f" "Find"
    Group "group" "ctrl+s" "Group by state or by directory"
    Project "project" "ctrl+l" "Hide other projects' jobs unless they need you"
    Options "options" "ctrl+o" "Agent, model, directory, name and branch of new jobs"
    Resume "resume" "alt+r" "Make an earlier conversation of any agent a job"
    Fork "fork" "alt+k" "Start a job from a copy of this conversation"
    Follow "follow" "ctrl+b" "Follow Claude Code's background chats"
    Newline "newline" "ctrl+j shift+enter" "New line"
    Editor "editor" "ctrl+g" "Write in $VISUAL or $EDITOR"
    Older "older" "ctrl+p" "Recall an earlier prompt"
    Newer "newer" "ctrl+n" "Recall a later prompt"
    Palette "palette" ": ctrl+space" "Find any action by name"
    Help "help" "?" "This help"
    Back "back" "esc ctrl+c" "Go back, then quit; jobs go on"
}

/// The actions that the view is usable without. Their default keys give way to the user's.
const OPTIONAL: &[KeyAction] = &[
    KeyAction::OpenNext,
    KeyAction::Undo,
    KeyAction::Mark,
    KeyAction::Copy,
    KeyAction::HandOver,
    KeyAction::Resume,
    KeyAction::Fork,
    KeyAction::Palette,
    KeyAction::Review,
    KeyAction::Edit,
    KeyAction::Shell,
    KeyAction::Command,
    KeyAction::Land,
    KeyAction::Check,
    KeyAction::SendFailure,
    KeyAction::Update,
    KeyAction::SetUp,
    KeyAction::RemoveLanded,
    KeyAction::NextAgent,
    KeyAction::Pick,
];

impl KeyAction {
    /// Whether it applies only in a review. Elsewhere its key types, and no list shows it. These
    /// are optional too.
    pub(crate) fn is_of_review(self) -> bool {
        (Self::NextHunk..=Self::SinceReview).contains(&self)
    }
}

/// The keys in force.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KeyBindings(Vec<(KeyAction, Key)>);

impl Default for KeyBindings {
    fn default() -> Self {
        let defaults = ACTIONS.iter().flat_map(|info| {
            info.default_keys.split(' ').filter_map(|key| Some((info.action, key.parse().ok()?)))
        });
        Self(defaults.collect())
    }
}

impl KeyBindings {
    /// Takes a key from an optional action that has it. Call it before any [`Self::rebind`].
    pub(super) fn release(&mut self, key: Key) {
        let is_optional = |action: &KeyAction| OPTIONAL.contains(action) || action.is_of_review();
        self.0.retain(|(action, bound)| *bound != key || !is_optional(action));
    }

    pub(super) fn rebind(&mut self, action: KeyAction, key: Key) {
        self.0.retain(|(bound, _)| *bound != action);
        self.0.insert(self.0.partition_point(|(bound, _)| *bound < action), (action, key));
    }

    /// The name of another action that has the same key.
    pub(super) fn conflict(&self, action: KeyAction) -> Option<&'static str> {
        let key = self.key(action)?;
        let (other_action, _) =
            self.0.iter().find(|(other, bound)| *other != action && *bound == key)?;
        ACTIONS.iter().find(|info| info.action == *other_action).map(|info| info.name)
    }

    pub(crate) fn action(&self, key: Key) -> Option<KeyAction> {
        self.0.iter().find(|(_, bound)| *bound == key).map(|(action, _)| *action)
    }

    pub(super) fn all(&self, action: KeyAction) -> impl Iterator<Item = Key> {
        self.0.iter().filter(move |(bound, _)| *bound == action).map(|(_, key)| *key)
    }

    /// The action's first key. Only an optional action can be without one.
    pub(crate) fn key(&self, action: KeyAction) -> Option<Key> {
        self.all(action).next()
    }

    /// The action's first key as the user reads it.
    pub(crate) fn label(&self, action: KeyAction) -> String {
        self.key(action).map_or_else(|| "no key".into(), String::from)
    }

    pub(crate) fn detach(&self) -> Key {
        self.key(KeyAction::Detach).expect("detaching is not optional")
    }
}
