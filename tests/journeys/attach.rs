//! Attaching, and every way back out.

use alacritty_terminal::term::TermMode;
use roost::sys::process::{self, Signal};

use crate::support::window::{ENTER, ctrl, paste};
use crate::support::{Home, Window, kill, pid, signal, until};

/// Sets every mode that an agent does, and pushes keyboard flags on both screens.
const MODES: &str = r"stty raw -echo; printf '\033[>1u\033[?1049h\033[>5u\033[>7u\033[>4;2m\033[?1003;1004;1006;2004h\033[?25l\033[3 q\033[2;9rready'";

fn attach(home: &Home, job: &str) -> Window {
    let window = home.window(&["attach", job]);
    window.sees("ready");
    window
}

#[test]
fn every_way_out_gives_the_shell_its_terminal_back() {
    let home = Home::bare();
    let shell = Window::shell(&home);
    let before = shell.settings();
    let client = || process::descendants(shell.pid())[0].process.pid;
    let ways: [&dyn Fn(&serde_json::Value); 9] = [
        &|_| _ = shell.press("\x1b[122;5u"),
        &|row| kill(pid(&row["pid"])),
        &|row| kill(pid(&row["host_pid"])),
        &|row| drop(home.ok(&["stop", row["id"].as_str().unwrap()])),
        &|_| signal(client(), Signal::TERM),
        &|_| signal(client(), Signal::HUP),
        &|_| signal(client(), Signal::USR1),
        &|_| signal(client(), Signal::ALARM),
        &|_| signal(client(), Signal::TSTP),
    ];
    for (n, way) in ways.iter().enumerate() {
        let job = home.exec(&format!("{MODES}; exec sleep 90"));
        home.logged(&job, "ready");
        shell.enter(&format!("roost attach {job}; echo back $((1+{n}))"));
        until("the job has the terminal", || {
            shell.modes().contains(TermMode::REPORT_EVENT_TYPES | TermMode::MOUSE_MOTION)
        });
        way(&home.row(&job));
        shell.sees(&format!("back {}", n + 1));
        assert_eq!(shell.settings(), before, "way {n}");
    }
    assert!(shell.screen().starts_with("% roost attach"), "{}", shell.screen());
}

#[test]
fn the_view_has_its_own_modes_again_after_a_visit_and_gives_them_back_on_a_signal() {
    let home = Home::bare();
    let job = home.exec(&format!("{MODES}; exec sleep 90"));
    let shell = Window::shell(&home);
    let before = shell.settings();
    shell.enter("roost; echo back $?").sees("ready");
    let own = shell.settings();
    shell.press(ENTER).loses("Describe a task").press(&ctrl('z')).sees("Describe a task");
    assert_eq!(shell.settings(), own);
    shell.press(ENTER).loses("Describe a task");
    kill(pid(&home.row(&job)["host_pid"]));
    assert_eq!(shell.sees("its host process died").settings(), own);
    signal(process::descendants(shell.pid())[0].process.pid, Signal::TERM);
    assert_eq!(shell.sees("back 0").settings(), before);
}

#[test]
fn the_detach_key_never_reaches_the_job_and_everything_else_does() {
    let home = Home::bare();
    let job = home.exec(&format!("{MODES}; exec cat > typed"));
    let passed =
        format!("\x1b[13;2u\x1b[<64;3;4M{}é", paste(&"\x1a\x1b[122;5u line\r".repeat(100_000)));
    let encodings = ["\x1a", "\x1b[122;5u", "\x1b[122;133u", "\x1b[27;5;122~", "\x1b[1103::122;5u"];
    for (n, key) in encodings.into_iter().enumerate() {
        let mut window = attach(&home, &job);
        window.press(if n == 0 { &passed } else { "" }).press(key);
        assert_eq!(window.exit_code(), 0, "{key:?}");
    }
    until("all of it has arrived", || home.read("shop/typed") == passed);

    home.configure("[keys]\ndetach = 'ctrl+]'");
    assert_eq!(
        attach(&home, &job).press("\x1a\x1d").sees("detached").screen().trim(),
        format!("detached from {}", home.row(&job)["name"].as_str().unwrap())
    );
    until("the old key is the job's now", || home.read("shop/typed").ends_with("é\x1a"));
}

#[test]
fn queries_get_one_answer_each_attached_or_not_and_tell_of_a_light_terminal() {
    let home = Home::bare().with("LIGHT", 1);
    home.view().enter(r#"!bash -c 'stty raw -echo; while printf "\033[H\033]11;?\a\033[6n\033[cready"; IFS= read -rd c a; do echo "$a" >> answers; read -rn1; done'"#).sees("ready");
    let (job, answer) = (
        home.rows()[0]["id"].as_str().unwrap().to_owned(),
        "\x1b]11;rgb:fafa/fafa/fafa\x07\x1b[1;1R\x1b[?62;22;52",
    );
    let answered = |count| {
        until("it has its answers", || home.read("shop/answers") == vec![answer; count].join("\n"))
    };
    answered(1);
    let window = attach(&home, &job);
    window.press("x");
    answered(2);
    window.press(&ctrl('z')).sees("detached");
    home.ok(&["reply", &job, "--now", ""]);
    answered(3);
    assert!(!crate::support::text(&window.notes.lock().unwrap().output).contains("\x1b[6n"));
}

#[test]
fn a_run_from_a_light_terminal_tells_the_agent_so() {
    let home = Home::bare().with("LIGHT", 1);
    home.configure(r#"agents.asker = { command = "bash", args = ["-c", 'read -sd "$(printf \\a)" -p "$(printf "\033]11;?\a")" a; echo "${a#*;}"'] }"#);
    assert_eq!(home.window(&["run", "--name", "asker"]).exit_code(), 0);
    home.logged("asker", "rgb:fafa/fafa/fafa");
}

#[test]
fn recent_history_is_in_the_users_own_scrollback() {
    let home = Home::bare();
    let job = home.exec("seq 5000; echo ready; read");
    home.logged(&job, "ready");
    let numbers: Vec<u32> =
        attach(&home, &job).lines(true).iter().filter_map(|line| line.parse().ok()).collect();
    assert!(
        numbers.len() > 500
            && numbers.iter().rev().copied().eq((0..=5000).rev().take(numbers.len())),
        "{numbers:?}"
    );
}

#[test]
fn the_size_follows_who_typed_last_and_a_peek_changes_nothing() {
    let home = Home::bare();
    let job = home.exec(
        "echo ready; while read line; do echo \"$line $(stty size) $(printf '%070d' 7)\"; done",
    );
    let large = Window::open(&home, &home.program, &["attach", &job], (160, 40));
    large.sees("ready");
    home.view().press(" ").sees("ready");
    large.enter("a").sees("a 40 160");
    let small = Window::open(&home, &home.program, &["attach", &job], (60, 20));
    small.sees("a 40 160").enter("b").sees("b 20 60");
    large.sees("b 20 60").enter("c").sees("c 40 160");
    assert!(small.sees("c 40 160").screen().trim_end().ends_with("000"), "{}", small.screen());
    large.resize(100, 30);
    until("the job has the new size", || large.enter("d").screen().contains("d 30 100"));
}

#[test]
fn a_frozen_terminal_holds_nothing_up_and_is_repainted_when_it_thaws() {
    let home = Home::bare();
    let job = home.exec(
        "echo ready; while read line; do seq 700000; printf '\\033[?2004h'; echo end $line; done",
    );
    let (frozen, lively) = (attach(&home, &job), attach(&home, &job));
    let freeze = frozen.reading.lock().unwrap();
    lively.enter("one").sees("end one").press(&ctrl('z')).sees("detached");
    home.ok(&["reply", &job, "--now", "two"]);
    home.logged(&job, "end two");
    drop(freeze);
    assert!(frozen.sees("700000\nend two").modes().contains(TermMode::BRACKETED_PASTE));
}

#[test]
fn detaching_works_under_a_flood() {
    let home = Home::bare();
    let mut window = attach(&home, &home.exec("yes ready"));
    window.press(&ctrl('z'));
    assert_eq!(window.exit_code(), 0);
}

#[test]
fn a_job_cannot_be_attached_from_inside_itself() {
    let home = Home::bare();
    let job =
        home.exec("roost attach $ROOST_JOB; id=$ROOST_JOB; unset ROOST_JOB; roost attach $id");
    assert_eq!(home.wait(&job), "failed");
    assert_eq!(home.ok(&["logs", &job]).matches("from inside itself").count(), 2);
}

#[test]
fn a_terminal_of_one_cell_kills_nothing() {
    let home = Home::bare();
    let job = home.exec(
        "echo ready; while read line; do size=$(stty size); echo 語語⚠️ $line; echo $size >>sizes; done",
    );
    let window = attach(&home, &job);
    // The emulator needs two columns for a wide character, so only roost is told of this size.
    window.resize_pty(1, 1);
    until("the job has printed into one cell", || {
        window.enter("a");
        home.sh("touch sizes; cat sizes").lines().any(|size| size == "1 1")
    });
    window.resize(110, 32);
    until("the screen has recovered", || window.enter("c").screen().contains(" c\n"));
}
