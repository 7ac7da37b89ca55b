//! The manual says what the code does. With `UPDATE_DOCS=1`, generated parts are rewritten.

use std::path::Path;

use clap::{Command, CommandFactory};
use roost::cli::Cli;
use roost::config::{ACTIONS, ActionInfo, Config};

use crate::support::Home;

fn file(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn assert_current(path: &str, wanted: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join(path), wanted).unwrap();
    }
    assert!(file(path) == wanted, "{path} is stale; run the tests with UPDATE_DOCS=1");
}

/// A command and all beneath it.
fn commands(command: &Command) -> Vec<Command> {
    let below = command.get_subcommands().filter(|sub| sub.get_name() != "help").flat_map(commands);
    [command.clone()].into_iter().chain(below).collect()
}

fn all_commands() -> Vec<Command> {
    let mut root = Cli::command();
    root.build();
    commands(&root)
}

#[test]
fn every_help_has_an_example_that_the_parser_takes() {
    for command in all_commands() {
        let help = command
            .get_after_help()
            .unwrap_or_else(|| panic!("{} has no example", command.get_name()))
            .to_string();
        let call = help[help.find("roost ").unwrap()..].split(['&', '|', '>', ')']).next().unwrap();
        let words = call.split('\'').enumerate().flat_map(|(n, part)| {
            if n % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
        });
        Cli::command()
            .try_get_matches_from(words)
            .unwrap_or_else(|error| panic!("{call}: {error}"));
    }
}

#[test]
fn the_man_page_is_current() {
    let mut page = Vec::new();
    for (index, command) in all_commands().into_iter().enumerate() {
        let (name, man) =
            (command.get_bin_name().unwrap_or("roost").to_owned(), clap_mangen::Man::new(command));
        let mut part = Vec::new();
        if index == 0 {
            man.render_title(&mut part).and_then(|()| man.render_name_section(&mut part)).unwrap();
        } else {
            part.extend(format!(".SH \"{}\"\n", name.to_uppercase()).bytes());
        }
        for render in [
            clap_mangen::Man::render_synopsis_section,
            clap_mangen::Man::render_description_section,
            clap_mangen::Man::render_options_section,
            clap_mangen::Man::render_extra_section,
        ] {
            render(&man, &mut part).unwrap();
        }
        // One page holds every command, so each has paragraphs in place of sections.
        let part = String::from_utf8(part).unwrap();
        let sections = [".SH SYNOPSIS", ".SH DESCRIPTION", ".SH OPTIONS", ".SH EXTRA"];
        page.extend(part.lines().map(|line| {
            if index > 0 && sections.contains(&line) || line == sections[3] {
                ".PP".into()
            } else {
                line.to_owned()
            }
        }));
    }
    let mut preamble = std::collections::HashSet::new();
    page.retain(|line| !line.contains(".ds Aq") || preamble.insert(line.clone()));
    assert_current("assets/roost.1", &(page.join("\n") + "\n"));
}

#[test]
fn the_table_of_keys_is_current() {
    const HEAD: &str = "| Key | Action | What it does |\n|---|---|---|\n";
    let page = file("docs/view.md");
    let (before, rest) = page.split_once(HEAD).unwrap();
    let row = |ActionInfo { name, default_keys: keys, help, .. }: &ActionInfo| {
        let keys = format!("`{}`", keys.replace(' ', "`, `")).replace("``", "None");
        format!("| {keys} | `{name}` | {help} |\n")
    };
    let table: String = ACTIONS.iter().map(row).collect();
    assert_current(
        "docs/view.md",
        &format!("{before}{HEAD}{table}\n{}", rest.split_once("\n\n").unwrap().1),
    );
}

#[test]
fn the_example_settings_are_the_defaults_and_their_comments_are_valid() {
    let example = file("assets/config.toml");
    assert_eq!(Config::parse(&example), Ok(Config::default()));
    let uncommented = example.lines().map(|line| {
        line.strip_prefix("# ")
            .filter(|rest| rest.starts_with('[') || rest.contains(" = "))
            .unwrap_or(line)
    });
    assert_eq!(Config::parse(&uncommented.collect::<Vec<_>>().join("\n")).unwrap().agents.len(), 3);
}

#[test]
fn every_field_of_the_json_is_documented() {
    let (home, page) = (Home::new(), file("docs/scripting.md"));
    let job = home.finished("dialog: Sure?");
    let (row, event) = (
        home.row(&job),
        serde_json::from_str::<serde_json::Value>(
            home.ok(&["events", "--json"]).lines().next().unwrap(),
        )
        .unwrap(),
    );
    for object in [
        &row,
        &row["dialog"],
        &row["replies"][0],
        &event,
        &home.json(&["daemon", "status", "--json"]),
    ] {
        object
            .as_object()
            .unwrap()
            .keys()
            .for_each(|field| assert!(page.contains(&format!("`{field}`")), "{field}"));
    }
}
