//! `follow`, with a script in the place of `claude`.

use serde_json::json;

use crate::support::window::{DOWN, ENTER, ctrl};
use crate::support::{Home, eventually};

fn with_chats() -> Home {
    let home = Home::bare();
    let chat = |id: &str, kind, cwd| json!({"id": id, "sessionId": format!("{id}-s"), "kind": kind, "cwd": cwd});
    let work = home.work.to_str().unwrap();
    let chats = [
        ("aaaaaaaa", "background", work),
        ("bbbbbbbb", "interactive", work),
        ("cccccccc", "background", "/no/such/dir"),
    ];
    for (id, ..) in chats {
        home.write(
            &format!(".claude/jobs/{id}/state.json"),
            &json!({"sessionId": format!("{id}-s")}).to_string(),
        );
    }
    let unrecorded = chat("dddddddd", "background", work);
    home.write(
        "listed",
        &json!(
            [chats.map(|(id, kind, cwd)| chat(id, kind, cwd)).to_vec(), vec![unrecorded]].concat()
        )
        .to_string(),
    );
    home.script("bin/claude", "#!/bin/sh\necho \"$*\" >> ~/calls\nif [ $1 = agents ]; then cat ~/listed; else cat ~/printed; fi\n");
    home
}

#[test]
fn a_chat_that_cannot_be_followed_gets_its_cause_and_changes_nothing() {
    Home::bare().refuses(&["follow", "--all"], "`claude` is not on your PATH");
    let home = with_chats();
    home.refuses(&["follow", "aaaaaaaa", "99999999"], "has no chat `99999999`");
    home.refuses(&["follow", "bbbbbbbb"], "not a background chat");
    home.refuses(&["follow", "cccccccc"], "/no/such/dir does not exist");
    home.refuses(&["follow", "dddddddd"], "no job record");
    home.write("listed", "{\"chats\": []}");
    home.refuses(&["follow", "aaaaaaaa"], "a form that roost does not know");
    assert!(home.rows().is_empty());
}

#[test]
fn a_chat_that_is_followed_from_the_view_is_selected_and_keeps_its_own_id() {
    let home = with_chats();
    home.wait(&home.exec("read -p 'Go on? ' answer"));
    let view = home.view();
    view.sees("Go on?").press(&ctrl('b')).sees("aaaaaaaa").press(DOWN).press(ENTER);
    view.sees_row(&["❯", "aaaaaaaa"]);
    home.ok(&["rename", "aaaaaaaa", "other"]);
    assert_eq!(home.row("aaaaaaaa")["name"], "other");
}

#[test]
fn a_wake_that_names_no_new_chat_fails_and_removes_nothing() {
    let home = with_chats();
    let job = home.ok(&["follow", "aaaaaaaa"]);
    assert_eq!(home.row(&job)["reaped"], true);
    for printed in ["started eeeeeeee", "backgrounded · cccccccc"] {
        home.write("printed", printed);
        home.refuses(&["respawn", &job], "named no new chat");
    }
    let calls = home.read("calls");
    assert!(
        calls
            .lines()
            .all(|call| ["agents --json --all", "--bg --resume aaaaaaaa-s"].contains(&call)),
        "{calls}"
    );
}

#[test]
fn a_change_to_a_chat_is_noticed_with_no_client_there_to_ask() {
    let home = with_chats();
    home.ok(&["follow", "aaaaaaaa"]);
    home.sh("rm -r ../.claude/jobs/aaaaaaaa");
    let database = rusqlite::Connection::open(home.root.join("state/roost.db")).unwrap();
    let sql = "SELECT text FROM events WHERE kind = 'stopped'";
    let note = eventually(|| {
        database.query_one(sql, [], |row| row.get::<_, String>(0)).map_err(|e| e.to_string())
    });
    assert_eq!(note, "its owner removed the chat");
}
