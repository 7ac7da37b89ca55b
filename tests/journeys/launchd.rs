//! Starting the supervisor through launchd, with a script in the place of `launchctl`.

use crate::support::Home;

/// It knows a service once that is loaded, and starts it with nothing but what its file says.
const LAUNCHCTL: &str = r#"#!/bin/sh
echo "$1 ${2%%/*}" >> "$HOME/calls"
test -e "$HOME/no-session" && exit 125
test "$1" = bootstrap && exec cp "$3" "$HOME/loaded"
grep -q "<string>${2##*/}</string>" "$HOME/loaded" || exit 113
strings() { sed -n "s/.*<key>$1<\/key>\($2\).*/\1/p" "$HOME/loaded" | sed 's/<[^>]*>/ /g'; }
set -- $(strings ProgramArguments '<array>.*<\/array>')
shift
env -i HOME="$HOME" STARTED_BY=launchd $(strings Program '<string>[^<]*') "$@" > /dev/null 2>&1 &
"#;

fn with_launchd() -> Home {
    let home = Home::new().with("API_TOKEN", "hush");
    let script = home.script("launchctl", LAUNCHCTL);
    home.with("ROOST_LAUNCHCTL", script)
}

fn was_started_by_launchd(home: &Home) -> bool {
    roost::sys::process::has_variable(home.supervisor(), "STARTED_BY=launchd")
}

#[test]
fn the_supervisor_is_started_in_the_users_own_domain_and_its_file_holds_no_secret() {
    let home = with_launchd();
    let job = home.finished("hello");
    assert!(was_started_by_launchd(&home));
    home.ok(&["daemon", "stop"]);
    assert_eq!(home.say(&job, "again"), "done");
    assert_eq!(home.read("calls"), "kickstart gui\nbootstrap gui\nkickstart gui\nkickstart gui");
    assert_eq!(home.files_with("hush"), "");
}

#[test]
fn where_the_user_has_no_such_domain_it_is_started_directly() {
    let home = with_launchd();
    home.write("no-session", "");
    assert_eq!(home.wait(&home.exec("true")), "done");
    assert!(home.read("calls").contains("bootstrap") && !was_started_by_launchd(&home));
}
