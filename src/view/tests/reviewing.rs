//! Reading a job's changes, and commenting on them.

use std::sync::Arc;

use ratatui::style::Modifier;

use super::*;
use crate::job::{Comment, CommentState};
use crate::lifecycle::ReviewAction;
use crate::protocol::client::{Changes, Scope};
use crate::view::event::Visit;
use crate::view::review::{Patch, ReviewEffect, ReviewEvent};

const CART: &str = "diff --git a/src/cart.rs b/src/cart.rs
--- a/src/cart.rs
+++ b/src/cart.rs
@@ -10,3 +10,4 @@ impl Cart {
 fn total(&self) -> u32 {
-    self.net + self.shipping
+    self.net + self.postage
+        + vat(self.net)
 }
@@ -40,2 +41,2 @@
 fn clear(&mut self) {
-}
+} // empty
";

const OTHERS: &str = "diff --git a/Cargo.lock b/Cargo.lock
@@ -1 +1 @@
-checksum one
+checksum two
diff --git a/logo.png b/logo.png
new file mode 100644
Binary files /dev/null and b/logo.png differ
diff --git a/old name b/新
similarity index 100%
rename from old name
rename to 新
diff --git \"a/run\\tme\" \"b/run\\tme\"
old mode 100644
new mode 100755
";

impl View {
    fn show_changes(self, patch: &str) -> Self {
        let changes = Changes { patch: patch.into(), digest: patch.into(), ..Changes::default() };
        let loaded = ReviewEvent::Loaded(Scope::All, Ok(Arc::new(Patch::read(changes))));
        self.tell(ViewEvent::Review(JobId(3), loaded))
    }

    fn review_actions(&mut self) -> Vec<ReviewAction> {
        let actions = self.requests().into_iter().filter_map(|(_, action)| match action {
            JobAction::Review(action) => Some(action),
            _ => None,
        });
        actions.collect()
    }

    fn saved(&mut self) -> Comment {
        match self.review_actions().pop() {
            Some(ReviewAction::Save(comment)) => *comment,
            other => panic!("{other:?}"),
        }
    }

    fn sent(&mut self) -> Vec<String> {
        let texts = self.review_actions().into_iter().filter_map(|action| match action {
            ReviewAction::Send { text, .. } => Some(text.to_string()),
            _ => None,
        });
        texts.collect()
    }

    #[track_caller]
    fn points_at(self, text: &str) -> Self {
        let screen = self.screen();
        let row = screen.lines().find(|line| line.contains('❯')).unwrap_or_default();
        assert!(row.contains(text), "the cursor is not on {text:?} in\n{screen}");
        self
    }
}

pub(super) fn tab(view: View) -> View {
    view.press("down down").peek(2).press("right").show_changes(&[CART, OTHERS].concat())
}

pub(super) fn commented(view: View) -> View {
    tab(view).press("enter n down v down c").write("Is this rounded?").press("enter")
}

fn review(patch: &str) -> View {
    View::new(100, 40).press("down down alt+v").show_changes(patch)
}

#[test]
fn binary_renamed_generated_deleted_and_huge_files_take_one_line_until_they_are_asked_for() {
    let huge = format!("diff --git a/dump b/dump\n@@ -0,0 +1,3000 @@\n{}", "+row\n".repeat(3000));
    let gone = "diff --git a/gone b/gone\ndeleted file mode 100644\n@@ -1 +0,0 @@\n-farewell\n";
    let marked = "diff --git a/api.go b/api.go\n@@ -0,0 +1 @@\n+// Code generated. DO NOT EDIT.\n";
    let view = review(&[OTHERS, &huge, gone, marked].concat())
        .sees("▸ Cargo.lock +1 -1 · generated")
        .sees("logo.png · new · binary")
        .sees("新 · renamed from old name")
        .sees("run    me · now executable")
        .sees("▸ dump +3000 · large")
        .sees("▸ gone -1 · deleted")
        .sees("▸ api.go +1 · generated");
    view.lacks("checksum").lacks("farewell").press("] enter").sees("1 + checksum two");
}

#[test]
fn keys_go_to_the_next_hunk_file_and_match() {
    let view =
        review(&[CART, OTHERS].concat()).press("n").points_at("11 -     self.net + self.shipping");
    let view = view.press("n").points_at("41 - }").press("p").points_at("shipping");
    let view = view.press("] ]").points_at("logo.png").press("[").points_at("Cargo.lock");
    let view = view.press("f").write("cart").press("enter").points_at("src/cart.rs");
    let view = view.press("/").write("CHECKSUM").press("enter").points_at("checksum one");
    let view = view.press("n").points_at("checksum two").press("n").points_at("checksum one");
    view.press("esc").sees("next hunk").press("esc").sees("Needs input");
}

#[test]
fn a_key_of_the_review_types_anywhere_else() {
    View::new(100, 30).press("n c / ]").sees("❯ nc/]").press("esc down space s").sees("› s");
}

#[test]
fn paging_skips_no_part_of_a_long_line_and_a_control_character_shows() {
    let lines: String = (0..40).map(|n| format!("+{} end{n}.\n", "x".repeat(230))).collect();
    let patch = format!("diff --git a/a b/a\n@@ -0,0 +1,41 @@\n{lines}+a\u{202e}b\x1b[2J\n");
    let (mut view, mut seen) = (review(&patch), String::new());
    for _ in 0..6 {
        seen += &view.screen();
        view = view.press("pgdn");
    }
    assert!((0..40).all(|n| seen.contains(&format!("end{n}."))), "{seen}");
    view.sees("a\u{fffd}b\u{fffd}[2J");
}

#[test]
fn code_gets_colours_and_its_changed_words_stand_out() {
    let mut view = review(CART);
    let coloured = view.effects().into_iter().find_map(|effect| match effect {
        ViewEffect::Review(_, ReviewEffect::Colour(patch, parts)) => {
            Some(ReviewEvent::coloured(patch, parts))
        }
        _ => None,
    });
    let view = view.tell(ViewEvent::Review(JobId(3), coloured.unwrap()));
    let mut buffer = Buffer::empty(Rect::new(0, 0, 100, 40));
    view.0.draw(&mut buffer);
    let underlined =
        buffer.content.iter().filter(|cell| cell.modifier.contains(Modifier::UNDERLINED));
    assert_eq!(underlined.map(|cell| cell.symbol()).collect::<String>(), "shippingpostage");
    let keyword =
        buffer.content.windows(2).find(|pair| pair[0].symbol() == "f" && pair[1].symbol() == "n");
    assert_ne!(keyword.unwrap()[0].fg, ratatui::style::Color::Reset);
}

#[test]
fn comments_go_as_one_reply_with_their_files_lines_and_code_and_are_marked_as_sent() {
    let view = review(CART).press("n n c").write("Keep ``` this").press("enter");
    let view = view.press("g n v down down c").write("Is this rounded?").press("enter");
    let view = view.press("g c").write("Split this file").press("enter");
    let mut view =
        view.press("down down c").write("half").press("esc").sees("3 comments to send · 1 draft");
    view = view.press("s s").sees("3 comments sent").sees("sent ✓ · src/cart.rs:11-12");
    let wanted = "I reviewed your changes, and have 3 comments for you to address.

1. src/cart.rs
Split this file

2. src/cart.rs:11-12
```diff
-    self.net + self.shipping
+    self.net + self.postage
+        + vat(self.net)
```
Is this rounded?

3. src/cart.rs:41 (removed)
```diff
-}
```
Keep ``` this";
    assert_eq!(view.sent(), [wanted]);
}

#[test]
fn a_half_written_comment_is_stored_soon_and_when_the_terminal_goes() {
    let mut view = review(CART).press("n c h a");
    assert!(view.review_actions().is_empty());
    let later = Now { steady: now().steady + Duration::from_secs(1), ..now() };
    view.0.update(ViewEvent::Tick, later);
    view.0.prepare_frame();
    assert_eq!(view.saved().text, "ha");
    let saved = view.press("l f").tell(ViewEvent::Console(ConsoleEvent::Hangup)).saved();
    assert_eq!((saved.text.as_str(), &saved.state), ("half", &CommentState::Draft));

    let stored = ViewEvent::Review(JobId(3), ReviewEvent::Comments(0, Ok(vec![saved])));
    let mut view = review(CART).tell(stored).press("t c").write(" done").press("enter");
    assert_eq!(view.saved().text, "half done");
    let mut view = view.press("d").sees("again to delete").press("d").lacks("half done");
    assert!(matches!(view.review_actions()[..], [ReviewAction::Delete(_)]));
}

#[test]
fn a_comment_and_the_cursor_follow_their_lines_and_a_comment_outlives_them() {
    let view = review(CART).press("n down down c").write("Rate?").press("enter up");
    let moved = CART
        .replace("+10,4 @@ impl Cart {\n", "+20,5 @@\n+// New\n")
        .replace("+        + vat", "+  + vat");
    let view = view.show_changes(&moved).points_at("+ vat").sees("to send · src/cart.rs:23");
    let mut view =
        view.show_changes(&CART.replace("vat(", "tax(")).sees("not in these changes").press("s");
    assert!(
        view.sent()[0].contains(
            "src/cart.rs:23 (this code may have changed since)\n```diff\n+        + vat("
        )
    );
}

#[test]
fn a_comment_on_a_common_line_stays_between_its_neighbours() {
    let patch =
        |lines: &str| format!("diff --git a/a b/a\n@@ -0,0 +1,9 @@\n{}", lines.replace(' ', "\n"));
    let view = review(&patch("+one +} +two +} +three")).press("n j j j c x enter");
    let view = view.show_changes(&patch("+a +b +one +} +two +} +three")).sees("to send · a:6");
    view.show_changes(&patch("+one +} +four")).sees("not in these changes");
}

#[test]
fn the_editor_opens_at_the_cursors_line_and_a_command_says_where_it_runs() {
    let mut view = review(CART).press("n n alt+e");
    let wanted = Visit::File { path: "src/cart.rs".into(), line: 42 };
    assert!(
        view.effects()
            .iter()
            .any(|effect| matches!(effect, ViewEffect::Visit(_, visit) if *visit == wanted))
    );
    let mut view = view.press("alt+x l s").sees("run in the worktree of flaky-test").press("enter");
    assert_eq!(view.dispatched().unwrap().worktree, Some(false));
}
