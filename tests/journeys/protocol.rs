//! Both ends of both protocols check the version, and the client protocol keeps its form.

use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use roost::protocol::client::PROTOCOL;
use roost::protocol::host::VERSION;
use serde_json::{Value, json};

use crate::support::{Home, kill, until};

struct Line(UnixStream, Lines<BufReader<UnixStream>>);

impl Line {
    fn new(stream: UnixStream) -> Self {
        Self(stream.try_clone().unwrap(), BufReader::new(stream).lines())
    }

    fn to(home: &Home, socket: &str) -> Self {
        Self::new(UnixStream::connect(home.root.join("state/run").join(socket)).unwrap())
    }

    fn say(&mut self, message: &Value) -> &mut Self {
        writeln!(self.0, "{message}").unwrap();
        self
    }

    fn hear(&mut self) -> Option<Value> {
        self.1.next().map(|line| serde_json::from_str(&line.unwrap()).unwrap())
    }
}

/// A message's field names, without its values.
fn form(value: &Value) -> String {
    match value {
        Value::Object(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|(name, value)| format!("{name}{}", form(value))).collect();
            format!("{{{}}}", fields.join(" "))
        }
        Value::Array(items) => format!("[{}]", items.first().map(form).unwrap_or_default()),
        _ => String::new(),
    }
}

/// If this fails, raise `PROTOCOL`.
#[test]
fn the_messages_of_this_protocol_keep_their_form() {
    let home = Home::bare();
    home.ok(&["list"]);
    let mut line = Line::to(&home, "supervisor");
    let mut forms = vec![form(&line.hear().unwrap())];
    line.say(&json!({"speaks": PROTOCOL}));
    let spec = json!({
        "kind": "command", "agent": "command", "argv": ["/bin/echo", "hi"], "dispatch_flags": 0, "resume": null,
        "model": null, "cwd": "/", "umask": 18, "limits": null, "keep": "forever", "data_dir": null, "chat": null, "seed": 1,
    });
    let new = json!({
        "name": "job", "spec": spec, "env": {}, "conversation": null, "wants_worktree": false,
        "size": {"cols": 80, "rows": 24}, "prompt": null, "raw": false,
    });
    let done = line.say(&json!({"dispatch": [1, new]})).hear().unwrap();
    let job = &done["done"]["row"]["id"];
    home.wait("job");
    for request in [
        json!({"act": {"key": 2, "job": job, "action": {"pin": true}, "env": {}}}),
        json!({"show": job}),
        json!({"search": {"filter": "job", "excerpts": 1}}),
        json!({"events": {"after": 0, "job": job}}),
        json!({"screen": {"job": job, "follow": false}}),
        json!({"history": {"job": job, "from": {"segment": 0, "offset": 0}, "until": null}}),
        json!({"diff": job}),
        json!("worktrees"),
        json!("status"),
    ] {
        forms.push(format!("{} -> {}", form(&request), form(&line.say(&request).hear().unwrap())));
    }
    insta::assert_snapshot!(format!("protocol_{PROTOCOL}"), forms.join("\n"));
}

#[test]
fn only_the_changes_that_were_shown_can_be_marked_as_reviewed() {
    let home = crate::worktrees::repository();
    let (job, path) = crate::worktrees::in_worktree(&home, "printf '\\000a' > binary");
    let mut line = Line::to(&home, "supervisor");
    line.say(&json!({"speaks": PROTOCOL})).hear();
    let mut ask = |request: Value| line.say(&request).hear().unwrap();
    let shown = ask(json!({"changes": [job, "all"]}))["changes"].take();
    home.sh(&format!("printf '\\000b' > {path}/binary"));
    let answer =
        ask(json!({"mark_reviewed": {"job": job, "scope": "all", "digest": shown["digest"]}}));
    assert!(answer["refused"].as_str().unwrap().contains("have changed since they were shown"));
    assert_eq!(ask(json!({"changes": [job, "all"]}))["changes"]["has_review"], false);
}

#[test]
fn a_client_of_another_protocol_can_only_ask_for_the_status_or_a_stop() {
    let home = Home::bare();
    home.ok(&["list"]);
    for (protocol, advice) in [(PROTOCOL - 1, "this roost is older"), (PROTOCOL + 1, "daemon stop")]
    {
        let mut line = Line::to(&home, "supervisor");
        assert_eq!(line.hear().unwrap()["protocol"], PROTOCOL);
        let answer =
            line.say(&json!({"speaks": protocol})).say(&json!({"list": ""})).hear().unwrap();
        assert!(answer["refused"].as_str().unwrap().contains(advice));
        assert_eq!(line.say(&json!("status")).hear().unwrap()["status"]["jobs"], 0);
    }
}

#[test]
fn a_newer_supervisor_is_sent_nothing_and_another_version_is_pointed_out() {
    let home = Home::bare();
    home.ok(&["daemon", "stop"]);
    let listener = UnixListener::bind(home.root.join("state/run/supervisor")).unwrap();
    let greet = move |protocol| {
        let mut line = Line::new(listener.accept().unwrap().0);
        line.say(&json!({"version": "9.0.0", "protocol": protocol, "pid": 1}));
        line
    };
    let other = std::thread::spawn(move || {
        assert_eq!(greet(PROTOCOL + 1).hear(), None);
        let mut line = greet(PROTOCOL);
        assert_eq!(
            [line.hear(), line.hear()],
            [json!({"speaks": PROTOCOL}), json!({"list": ""})].map(Some)
        );
        line.say(&json!("listed"));
    });
    home.refuses(&["list"], "the supervisor is version 9.0.0 and this is");
    assert!(
        home.remark(&["list", "--json"])
            .contains("`roost daemon stop --keep-workers && roost respawn --all`")
    );
    other.join().unwrap();
}

#[test]
fn a_host_takes_no_order_from_an_older_supervisor_and_a_newer_host_gets_none() {
    let home = Home::bare();
    let job = home.exec("sleep 900");
    let worker = home.working(&job)["pid"].clone();
    for next in [json!({"order": "end"}), json!({"speaks": VERSION - 1})] {
        let mut line = Line::to(&home, &job);
        assert_eq!(line.say(&json!("supervise")).hear().unwrap()["hello"]["version"], VERSION);
        assert_eq!(line.say(&next).hear(), None);
    }
    assert_eq!(home.row(&job)["pid"], worker);

    kill(home.supervisor());
    let socket = home.root.join("state/run").join(&job);
    std::fs::remove_file(&socket).unwrap();
    let listener = UnixListener::bind(&socket).unwrap();
    let newer = std::thread::spawn(move || {
        let mut line = Line::new(listener.accept().unwrap().0);
        line.hear();
        (
            line.say(&json!({"hello": {"version": VERSION + 1, "pid": 1, "secrets": {}}})).hear(),
            listener,
        )
    });
    until("the user is told", || home.remark(&["list"]).contains("runs under a newer roost"));
    assert_eq!(newer.join().unwrap().0, None);
}
