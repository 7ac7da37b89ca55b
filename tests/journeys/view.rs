//! The view, in a terminal.

use alacritty_terminal::term::cell::Flags;
use alacritty_terminal::vte::ansi::{Color, NamedColor};
use serde_json::json;

use crate::support::window::{DOWN, ENTER, ESC, LEFT, PAGE_UP, RIGHT, UP, ctrl, paste};
use crate::support::{Home, Window, kill, until};

fn named(home: &Home, name: &str, prompt: &str) {
    home.wait(&home.ok(&["run", "--name", name, prompt]));
}

#[test]
fn with_no_agent_text_stays_in_the_box_and_a_command_runs() {
    let home = Home::bare();
    let view = home.view();
    view.sees("Type ! and a command")
        .enter("touch ran")
        .sees("no agent is installed")
        .sees("❯ touch ran");
    view.press(&ctrl('a')).enter("!").sees_row(&["✓", "touch ran"]);
    assert!(home.work.join("ran").exists());
}

#[test]
fn questions_are_cleared_one_after_another_and_a_reaped_job_wakes_at_the_first_key() {
    let home = Home::new();
    named(&home, "live", "ask: Tabs or spaces");
    home.reaped(&home.ok(&["run", "--name", "asleep", "--keep", "1s", "ask: Redis or not"]));
    let view = home.view();
    view.sees("2 need you").press(" ").sees("Unread: 1 question").press("R");
    home.when("asleep", |row| row["pid"].is_number());
    view.enter("edis")
        .sees("tab next: live")
        .press("\t")
        .sees("Reply to live")
        .enter("Tabs")
        .sees("2 completed");
    assert_eq!((home.heard("asleep").len(), home.heard("live").len()), (2, 2));
}

#[test]
fn a_half_written_reply_stays_with_its_job_through_moves_reordering_and_a_crash() {
    let home = Home::new();
    named(&home, "other", "hello");
    named(&home, "mine", "hello");
    let view = home.view();
    view.press(" ")
        .press("half")
        .press(DOWN)
        .sees("Reply to other")
        .sees_row(&["mine", "[draft]"])
        .press(UP)
        .sees("› half");
    home.say("other", "ask: Me first");
    view.sees("1 needs you");
    kill(home.supervisor());
    view.enter(" and half").sees("Heard: half and half");
    assert_eq!((home.heard("mine").len(), home.heard("other").len()), (2, 2));
}

#[test]
fn a_dialog_is_answered_by_a_digit_only_if_it_is_the_one_that_was_shown() {
    let home = Home::new();
    named(&home, "job", "dialog: First?");
    let view = home.view();
    view.press(" ").sees("2 Yes").press("2").sees("enter pick Yes");
    home.ok(&["reply", "job", "--now", "dialog: Second?"]);
    view.sees("? Second?").press(ENTER).sees("gone or changed");
    view.enter("3")
        .sees("Picked No.")
        .enter("dialog: Third?")
        .sees("? Third?")
        .enter("say: Rather this")
        .sees_row(&["✓", "Rather this"]);
}

#[test]
fn y_approves_a_dialog() {
    let home = Home::new();
    named(&home, "job", "dialog: Sure?");
    home.view()
        .press(" ")
        .sees("2 Yes")
        .press("y")
        .sees("answer yes")
        .press(ENTER)
        .sees("Picked Yes");
}

#[test]
fn a_waiting_reply_is_shown_and_can_be_taken_back() {
    let home = Home::new();
    home.working(&home.ok(&["run", "--name", "job", "slow: 90"]));
    let view = home.view();
    view.press(" ").enter("wrong").sees("› waiting · wrong").sees("waiting for the turn to end");
    view.press(&ctrl('w'))
        .sees("cancelled · wrong")
        .sees("\n › wrong")
        .press(&ctrl('u'))
        .press("/new")
        .sees("run the agent's own /new");
    view.press(&ctrl('u')).press("right\x1b\r").sees("Heard: right");
    view.enter("slow: 91").sees("1 working");
    home.working("job");
    view.press(&ctrl('k')).sees_row(&["○"]);
}

#[test]
fn a_password_is_masked() {
    let home = Home::bare();
    let job = home.exec("read -sp 'Password: ' a; echo ${#a}");
    let view = home.view();
    view.sees("Needs input")
        .press(" ")
        .sees("it is hidden")
        .press("?a hunter")
        .sees("•••••••••")
        .press(ENTER);
    home.logged(&job, "Password: 9");
    assert!(!crate::support::text(&view.notes.lock().unwrap().output).contains("hunter"));
}

#[test]
fn a_long_answer_scrolls() {
    let home = Home::new();
    named(
        &home,
        "job",
        &format!("say: {}", (1..=90).map(|n| format!("step {n}.")).collect::<Vec<_>>().join("\n")),
    );
    let view = home.view();
    view.press(" ")
        .sees("│ step 1.")
        .press(&"\x1b[6~".repeat(9))
        .sees("│ step 90.")
        .loses("│ step 1.");
}

#[test]
fn an_answer_is_rendered_found_copied_and_handed_over() {
    let home = Home::new();
    named(&home, "other", "hello");
    let filler = "filler\n".repeat(90);
    named(&home, "job", &format!("say: **Plan**\n\n```rust\nunsafe {{}}\n```\n{filler}a needle"));
    let view = home.view();
    view.sees("│ Plan").sees("│   unsafe");
    until("the code is coloured", || {
        view.cell_of("unsafe {}   ").fg != Color::Named(NamedColor::Foreground)
    });
    view.press(&ctrl('f')).press("needle").sees("│ a needle").press(ESC).sees("│ Plan");
    view.press("\x1bc").sees("clipboard");
    assert!(
        crate::support::text(&view.notes.lock().unwrap().output).contains("\x1b]52;c;KipQbGFu")
    );
    view.press("\x1bh").sees("A new job").enter("other").sees("enter send").press(ENTER);
    until("the answer arrives", || {
        home.heard("other").iter().any(|text| text.ends_with("a needle"))
    });
}

#[test]
fn an_ended_row_starts_only_on_a_second_enter_and_goes_on_a_second_stop() {
    let home = Home::new();
    named(&home, "other", "hello");
    named(&home, "job", "say: Parked");
    let view = home.view();
    view.press(&ctrl('x'))
        .sees_row(&["■", "job"])
        .press(ENTER)
        .sees("job is stopped · Enter again to start it");
    view.press(DOWN).press(UP).press(ENTER).sees("Enter again");
    // The row says "stopped" before the worker has gone.
    home.when("job", |row| row["worker"] == "none");
    assert!(!home.events("job").contains(&"revived".into()));
    view.press(ENTER)
        .loses("Describe a task")
        .loses("Session is starting")
        .sees("Parked")
        .press(&ctrl('z'))
        .sees_row(&["✓", "job"]);
    view.press(&ctrl('x').repeat(2)).sees("removed job · its conversation stays: pi --session");
    until("the job is gone", || home.rows().len() == 1);
}

#[test]
fn the_screen_tab_is_live_and_in_colour_or_dimmed_and_wakes_nothing() {
    let home = Home::new();
    named(&home, "job", "say: First");
    let view = home.view();
    view.sees("│ First").press(" ").press(RIGHT).sees("Stand-in agent");
    assert_eq!(view.cell_of("Stand-in agent").fg, Color::Indexed(2));
    home.say("job", "say: Second");
    view.sees("│ say: Second");
    home.ok(&["stop", "job"]);
    until("the last screen is dimmed", || view.cell_of("say: Second").flags.contains(Flags::DIM));
    assert!(!home.events("job").contains(&"revived".into()));
}

#[test]
fn pinning_renaming_archiving_grouping_and_folding_are_remembered() {
    let home = Home::new();
    home.write("elsewhere/file", "");
    home.wait(&home.ok(&["run", "--name", "far", "--cwd", "../elsewhere", "hello"]));
    ["near", "old", "top"].iter().for_each(|name| named(&home, name, "hello"));
    let mut view = home.view();
    view.sees_row(&["top", "•"])
        .press(&ctrl('t'))
        .sees("Pinned")
        .press(" ")
        .sees("Unread")
        .press(ESC);
    view.shows("the unread mark stays", |screen| {
        screen.lines().any(|line| line.starts_with("❯") && !line.contains('•'))
    });
    view.press(&ctrl('r')).press(&ctrl('u')).enter("best").sees_row(&["best"]);
    view.press(DOWN)
        .press(&ctrl('a'))
        .sees("Archived ▸ 1")
        .press(&ctrl('s'))
        .sees_row(&["~/elsewhere"]);
    view.press(&ctrl('l'))
        .sees("only shop")
        .loses("far")
        .press(&UP.repeat(5))
        .press(LEFT)
        .sees("Pinned ▸ 1")
        .press(ESC);
    assert_eq!(view.exit_code(), 0);
    let view = home.view();
    view.sees("Pinned ▸ 1")
        .sees("far")
        .loses("only shop")
        .sees_row(&["~/shop"])
        .press(RIGHT)
        .sees_row(&["best"]);
    view.press(&ctrl('f')).press("ol").sees_row(&["old"]).loses("near").press(ESC).sees("near");
}

#[test]
fn the_box_takes_lines_pastes_history_an_editor_and_options() {
    let home = Home::new();
    let editor = home.script("edit", "#!/bin/sh\necho ' edited' >> \"$1\"\n");
    let home = home.with("EDITOR", editor);
    home.write("other/place/file", "");
    let (view, long) = (home.view(), "a long paste\n".repeat(1000));
    view.press("one\ntwo\x1b[13;2u")
        .press(&paste(&long))
        .sees("[paste 1: 1000 lines")
        .press(ENTER)
        .sees_row(&["✓", "one two"]);
    assert_eq!(home.heard("one-two-long-paste"), [format!("one\ntwo\n{}", long.trim())]);

    view.press(&ctrl('o'))
        .press(DOWN)
        .press("big")
        .press(DOWN)
        .press("~/ot")
        .sees("~/other/")
        .press("\t")
        .sees("~/other/place/");
    view.press("\t").press(ENTER).sees("pi (big) in ~/other/place");
    view.press("kept")
        .press(ESC)
        .sees("Describe a task")
        .press(&ctrl('p'))
        .press(&ctrl('g'))
        .sees("❯ kept edited")
        .press(ENTER)
        .sees_row(&["✓", "kept edited"]);
    assert!(
        home.read("last-start.json").contains("\"big\"")
            && home.row("kept-edited")["cwd"].as_str().unwrap().ends_with("other/place")
    );
    drop(view);
    home.view().sees("kept-edited").press(&ctrl('p')).sees("❯ kept edited");
}

#[test]
fn a_file_is_completed_and_the_options_outlast_the_view() {
    let home = Home::new();
    home.sh("mkdir src; touch src/cart.rs");
    let mut view = home.view();
    view.press(&ctrl('o')).press(DOWN).press("big").press(&DOWN.repeat(2)).enter("mine");
    view.press("read @sr")
        .sees("❯ src/")
        .press("\t")
        .sees("❯ src/cart.rs")
        .press("\t")
        .enter("now");
    view.sees_row(&["✓ mine"]).press(ESC);
    assert_eq!(view.exit_code(), 0);
    assert_eq!(home.heard("mine"), ["read @src/cart.rs now"]);
    home.view().sees("new jobs: pi (big) in ~/shop");
}

#[test]
fn a_refused_dispatch_puts_its_text_back() {
    let home = Home::new();
    let view = home.view();
    view.press(&ctrl('o')).press(&DOWN.repeat(2)).enter("/no/such/dir").sees("does not exist");
    view.enter("precious words").sees("❯ precious words").sees("/no/such/dir does not exist");
}

#[test]
fn each_change_notifies_once_unless_the_user_is_looking_even_while_attached_elsewhere() {
    let home = Home::new();
    named(&home, "other", "hello");
    named(&home, "open", "hello");
    let view = home.view();
    let noted = |bells, title: &str| {
        until(
            title,
            || matches!(&*view.notes.lock().unwrap(), notes if notes.bells == bells && notes.title == title),
        )
    };
    view.press(ENTER).loses("Describe a task").enter("say: Watched").sees("Watched\n─");
    home.say("other", "ask: Which");
    noted(1, "(1) roost");
    view.press(&ctrl('z'))
        .sees("Describe a task")
        .press("\t")
        .sees("Reply to other")
        .enter("fail:")
        .sees_row(&["✗"]);
    noted(1, "roost");
    view.press("\x1b[O").enter("ask: Unfocused").sees_row(&["Unfocused?"]);
    noted(2, "(1) roost");
}

#[test]
fn marked_jobs_get_one_reply_each_and_their_removal_is_undone_or_outlives_the_view() {
    let home = Home::new();
    ["one", "two"].iter().for_each(|name| named(&home, name, "hello"));
    let mut view = home.view();
    view.sees("2 completed").press(&ctrl('v').repeat(2)).press(" ").enter("say: Both");
    view.sees_row(&["✓ one", "Both"]).sees_row(&["✓ two", "Both"]);
    let remove_both = [UP.repeat(2), ctrl('v').repeat(2), ctrl('x').repeat(2)].concat();
    view.press(&remove_both).sees("removed 2 jobs").press(":").enter("undo").sees("kept 2 jobs");
    view.sees_row(&["■ one"]).sees_row(&["■ two"]);
    assert_eq!((home.heard("one").len(), home.heard("two").len()), (2, 2));
    view.press(&remove_both).sees("removed 2 jobs").press(ESC);
    assert_eq!(view.exit_code(), 0);
    assert!(home.rows().is_empty());
}

#[test]
fn the_mouse_selects_folds_and_opens() {
    let home = Home::new();
    named(&home, "second", "say: Two");
    named(&home, "first", "say: One");
    let (view, click) = (home.view(), |row| format!("\x1b[<0;9;{row}M\x1b[<0;9;{row}m"));
    view.press(&click(3)).sees("Completed ▸ 2").press(&click(3)).sees_row(&["first"]);
    view.press("\x1b[<65;9;9M")
        .sees_row(&["❯", "second"])
        .press(&click(4))
        .sees_row(&["❯", "first"]);
    view.press(&click(4)).loses("Describe a task").sees("One");
}

#[test]
fn after_a_deliberate_stop_the_view_waits_for_the_user() {
    let home = Home::new();
    named(&home, "job", "hello");
    let view = home.view();
    home.ok(&["daemon", "stop"]);
    view.sees("the supervisor is stopped");
    until("only the view is left", || home.processes().len() == 1);
    view.press(DOWN).loses("the supervisor is stopped").sees_row(&["∙", "job"]);
}

#[test]
fn new_settings_apply_at_the_next_key_and_a_mistake_keeps_the_old_ones() {
    let home = Home::new();
    named(&home, "job", "hello");
    let view = home.view();
    home.configure("[keys]\nstop = 'f9'");
    view.press(DOWN).sees("f9 stop");
    home.configure("[keys]\nstop = ctrl+x");
    view.press(DOWN).sees("config.toml: line 2").press("\x1b[20~").sees_row(&["■"]);
}

#[test]
fn no_color_is_honoured_and_a_tiny_window_is_survived() {
    let home = Home::new().with("NO_COLOR", 1);
    named(&home, "job", "ask: Which");
    let view = Window::open(&home, &home.program, &[], (1, 1));
    view.resize(110, 32);
    view.sees_row(&["?", "Which?"]).press(" ").press(RIGHT).sees("│ Stand-in agent");
    let plain = (Color::Named(NamedColor::Foreground), Color::Named(NamedColor::Background));
    assert!(view.cells(false).iter().flatten().all(|cell| (cell.fg, cell.bg) == plain));
}

#[test]
fn an_alert_names_its_job_while_attached_and_one_key_opens_it() {
    let home = Home::new();
    named(&home, "other", "say: Elsewhere");
    named(&home, "mine", "say: Here");
    let view = home.view();
    view.sees("│ Here").press(ENTER).loses("Describe a task").sees("Stand-in agent");
    home.ok(&["reply", "other", "ask: Which one"]);
    view.sees("other needs input · alt+n opens it").loses("needs input").sees("say: Here");
    view.press("\x1bn").sees("ask: Which one").loses("Describe a task");
    home.when("other", |row| row["awake_because"] == "it is attached");
    view.press("\x1bn").sees("nothing else needs you");
    assert_eq!((home.heard("mine").len(), home.heard("other").len()), (1, 2));
}

#[test]
fn earlier_turns_load_by_scrolling_and_a_search_opens_in_one() {
    let home = Home::new();
    let said = |role, text: String| {
        let message = json!({"role": role, "content": text, "stopReason": "stop"});
        json!({"type": "message", "message": message}).to_string() + "\n"
    };
    let turns = (1..=200)
        .map(|n| said("user", format!("ask {n};")) + &said("assistant", format!("tell {n};")));
    let head = json!({"type": "session", "cwd": home.work}).to_string() + "\n";
    home.write(".pi/agent/sessions/0_long-ago.jsonl", &(head + &turns.collect::<String>()));
    let view = home.view();
    view.press("\x1br")
        .sees_row(&["ask 1;", "pi"])
        .press(ENTER)
        .sees("│ tell 200;")
        .sees("Reply to");
    until("the first turn is in sight", || view.press(PAGE_UP).screen().contains("› ask 1;"));
    view.press(ESC)
        .sees("Describe a task")
        .press(&ctrl('f'))
        .press("\"tell 77;")
        .sees("│ tell 78;");
}

#[test]
fn names_that_roost_makes_are_unique_for_commands_too() {
    let home = Home::new();
    let jobs = [home.ok(&["exec", "true"]), home.ok(&["exec", "true"])];
    let rows = jobs.map(|job| home.row(&job));
    assert_eq!(rows.each_ref().map(|row| &row["name"]), ["true", "true-2"]);
    assert_eq!(rows[1]["title"], "true");
}
