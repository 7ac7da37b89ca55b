//! As much of GitHub's API as `gh` asks of it for roost, over a local socket.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex, MutexGuard};

use regex::Regex;
use serde_json::{Value, json};

use super::Home;

pub const REPOSITORY: &str = "https://github.com/acme/shop";

/// What the server has, and has been asked.
#[derive(Default)]
pub struct Site {
    /// Each with every field that any query asks for.
    pub pulls: Vec<Value>,
    /// The name and the variables of each query.
    pub asked: Vec<(String, Value)>,
    /// What it answers to everything, instead.
    pub refusal: Option<(u16, Value)>,
    /// Points that have been used, of 5,000.
    pub used: u64,
    pub log: String,
}

pub struct GitHub(Arc<Mutex<Site>>);

impl Site {
    pub fn add(&mut self, branch: &str) -> &mut Value {
        let number = self.pulls.len() + 1;
        self.pulls.push(json!({
            "id": format!("PR{number}"), "number": number, "url": format!("{REPOSITORY}/pull/{number}"),
            "state": "OPEN", "headRefName": branch, "baseRefName": "main",
            "headRepositoryOwner": {"login": "acme"}, "commits": {"nodes": [{"commit": {"oid": "c1"}}]},
        }));
        &mut self.pulls[number - 1]
    }

    /// The last commit of a pull request.
    pub fn commit(&mut self, number: usize) -> &mut Value {
        &mut self.pulls[number - 1]["commits"]["nodes"][0]["commit"]
    }

    pub fn queries(&self, name: &str) -> Vec<Value> {
        self.asked.iter().filter(|(other, _)| other == name).map(|(_, it)| it.clone()).collect()
    }

    fn with(&self, field: &str, value: &Value) -> Vec<Value> {
        self.pulls.iter().filter(|pull| pull[field] == *value).cloned().collect()
    }

    fn data(&mut self, name: &str, query: &str, variables: &Value) -> Value {
        let mut data = json!({"repository": {
            "id": "R1", "name": "shop", "owner": {"login": "acme"}, "viewerPermission": "WRITE",
            "defaultBranchRef": {"name": "main"},
        }});
        match name {
            "RepositoryInfo" => {}
            "PullRequestForBranch" => {
                let nodes = self.with("headRefName", &variables["headRefName"]);
                let open = nodes.iter().filter(|pull| pull["state"] == "OPEN");
                data["repository"]["pullRequests"] = json!({"nodes": open.collect::<Vec<_>>()});
            }
            "PullRequestCreate" => {
                let input = &variables["input"];
                let pull = self.add(input["headRefName"].as_str().unwrap());
                pull["isDraft"] = input["draft"].clone();
                data = json!({"createPullRequest": {"pullRequest": {"id": pull["id"], "url": pull["url"]}}});
            }
            "RoostStatus" => {
                let reset = jiff::Timestamp::now() + std::time::Duration::from_secs(1800);
                data["rateLimit"] =
                    json!({"limit": 5000, "remaining": 5000 - self.used, "resetAt": reset});
                for part in Regex::new(r"(\w+): (\w+)\(\w+: \$(\w+)").unwrap().captures_iter(query)
                {
                    let (alias, value) = (&part[1], &variables[&part[3]]);
                    match &part[2] {
                        "resource" => data[alias] = self.with("url", value).pop().into(),
                        _ => {
                            data["repository"][alias] =
                                json!({"nodes": self.with("headRefName", value)})
                        }
                    }
                }
            }
            "RoostChecks" | "RoostComments" => {
                data["resource"] = self.with("url", &variables["url"]).pop().into()
            }
            _ => return Value::Null,
        }
        data
    }

    fn answer(&mut self, path: &str, body: &Value) -> (u16, String) {
        let query = body["query"].as_str().unwrap_or_default();
        let named = Regex::new(r"(?:query|mutation) (\w+)").unwrap().captures(query);
        let name = named.as_ref().map_or(path, |found| &found[1]);
        self.asked.push((name.into(), body["variables"].clone()));
        match &self.refusal {
            Some((status, body)) => (*status, body.to_string()),
            None if path == "/repos/acme/shop/actions/jobs/77/logs" => (200, self.log.clone()),
            None => (200, json!({"data": self.data(name, query, &body["variables"])}).to_string()),
        }
    }
}

fn serve(stream: &UnixStream, site: &Mutex<Site>) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let (status, body) =
        site.lock().unwrap().answer(path, &serde_json::from_slice(&body).unwrap_or_default());
    let kind = if body.starts_with('{') { "application/json" } else { "text/plain" };
    write!(
        &mut { stream },
        "HTTP/1.1 {status} -\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    )
}

impl GitHub {
    /// Gives the home the real `gh`, logged in to this server, which is then all that it can reach.
    pub fn serving(home: &mut Home) -> Self {
        let gh =
            std::env::var("ROOST_TEST_GH").expect("ROOST_TEST_GH is not set; see docs/testing.md");
        std::os::unix::fs::symlink(gh, home.root.join("bin/gh")).unwrap();
        let socket = home.root.join("github");
        home.write(
            ".config/gh/config.yml",
            &format!("version: 1\nhttp_unix_socket: {}\n", socket.display()),
        );
        home.env.extend(
            [("GH_TOKEN", "made-up"), ("GH_TELEMETRY", "off"), ("DO_NOT_TRACK", "1")]
                .map(|(name, value)| (name.into(), value.into())),
        );
        let (listener, site) = (UnixListener::bind(socket).unwrap(), Arc::<Mutex<Site>>::default());
        let served = site.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let site = served.clone();
                std::thread::spawn(move || serve(&stream, &site));
            }
        });
        Self(site)
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.0.lock().unwrap()
    }
}
