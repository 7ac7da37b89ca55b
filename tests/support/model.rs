//! A scripted model on loopback, in the three dialects that the real agents speak.
//!
//! The newest user message picks the answer: `say: TEXT`, `ask: TEXT`, `run: COMMAND`,
//! `tool: NAME JSON`, `slow: SECONDS`, `late: SECONDS` or `fail:`. Anything else is answered with
//! "Heard: …".

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const STALL: Duration = Duration::from_secs(60);

/// A request of the conversation itself, not one of an agent's side requests.
#[derive(Clone, Debug)]
pub struct Request {
    pub at: Instant,
    pub model: String,
    /// Every user message in it, as sent.
    pub said: Vec<String>,
    /// How many images the user's messages hold.
    pub images: usize,
}

pub struct Model {
    pub port: u16,
    memory: Arc<Mutex<Memory>>,
}

#[derive(Default)]
struct Memory {
    requests: Vec<Request>,
    /// Plain messages, and the directive that each stands for.
    lessons: HashMap<String, String>,
    stalls_next: bool,
}

enum Move {
    Say(String),
    /// Says "Finished." after this long, and a word now and then meanwhile.
    Slow(Duration),
    /// Sends nothing at all for this long, and then says "Finished.".
    Late(Duration),
    Call(String, String),
    Fail,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { port: listener.local_addr().unwrap().port(), memory: Arc::default() };
        let memory = model.memory.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let memory = memory.clone();
                // An agent that is killed in mid-answer is no fault here.
                std::thread::spawn(move || drop(serve(stream, &memory)));
            }
        });
        model
    }

    pub fn requests(&self) -> Vec<Request> {
        self.memory.lock().unwrap().requests.clone()
    }

    pub fn teach(&self, message: &str, directive: &str) {
        self.memory.lock().unwrap().lessons.insert(message.into(), directive.into());
    }

    /// Has the next answer go on for longer than any test waits, whatever is asked.
    pub fn stall_next(&self) {
        self.memory.lock().unwrap().stalls_next = true;
    }

    /// The user's side of the conversation, as the latest request has it.
    pub fn conversation(&self) -> Vec<String> {
        let said = self.requests().pop().map(|request| request.said).unwrap_or_default();
        said.iter().map(|text| text.trim().to_owned()).collect()
    }
}

/// What a person wrote in a message. Agents put their own additions in tags or brackets.
fn words(message: &Value) -> Vec<String> {
    let content = &message["content"];
    let blocks =
        content.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
    let own = |text: &&str| {
        let text = text.trim_start();
        !text.is_empty()
            && !text.starts_with("[Request interrupted")
            && (!text.starts_with('<')
                || ["<pasted", "<bash-input>"].iter().any(|tag| text.starts_with(tag)))
    };
    content
        .as_str()
        .into_iter()
        .chain(blocks)
        .filter(own)
        .filter(|_| message["role"] == "user")
        .map(String::from)
        .collect()
}

fn images_in(message: &Value) -> usize {
    let blocks = message["content"].as_array().into_iter().flatten();
    blocks.filter(|block| block["type"].as_str().is_some_and(|kind| kind.contains("image"))).count()
}

fn decide(body: &Value, last: &Value, lessons: &HashMap<String, String>) -> Move {
    let Some(text) = words(last).pop() else {
        return Move::Say(
            if last.to_string().contains("<task-notification>") { "Noted." } else { "Ran it." }
                .into(),
        );
    };
    let text = lessons.get(text.trim()).unwrap_or(&text);
    let (verb, rest) =
        text.trim().split_once(':').map_or(("", ""), |(verb, rest)| (verb, rest.trim()));
    match verb {
        "say" => Move::Say(rest.into()),
        "ask" => Move::Say(format!("{rest}?")),
        "slow" => Move::Slow(Duration::from_secs_f64(rest.parse().unwrap_or(1.0))),
        "late" => Move::Late(Duration::from_secs_f64(rest.parse().unwrap_or(1.0))),
        "fail" => Move::Fail,
        "tool" => rest
            .split_once(' ')
            .map_or(Move::Fail, |(name, json)| Move::Call(name.into(), json.into())),
        "run" => {
            let mut names = body["tools"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str()));
            let shell = names.find_map(|name| {
                name.filter(|name| ["bash", "Bash", "exec_command"].contains(name))
            });
            let field = if shell == Some("exec_command") { "cmd" } else { "command" };
            shell.map_or(Move::Fail, |name| {
                Move::Call(name.into(), json!({field: rest}).to_string())
            })
        }
        _ => Move::Say(format!("Heard: {}.", text.trim().chars().take(60).collect::<String>())),
    }
}

fn serve(mut stream: TcpStream, memory: &Mutex<Memory>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
    let head: Vec<String> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let body: Value = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
    let path = head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default();
    let items = body["messages"].as_array().or(body["input"].as_array()).into_iter().flatten();
    let items: Vec<_> =
        items.filter(|item| item["role"] != "system" && item["role"] != "developer").collect();
    let model = body["model"].as_str().unwrap_or_default();
    let dialect =
        ["/messages", "/chat/completions", "/responses"].iter().position(|end| path.ends_with(end));
    let next = match items
        .last()
        .filter(|_| body["tools"].as_array().is_some_and(|tools| !tools.is_empty()))
    {
        Some(last) if dialect.is_some() => {
            let said = items.iter().flat_map(|item| words(item)).collect();
            let images = items.iter().map(|item| images_in(item)).sum();
            let mut memory = memory.lock().unwrap();
            memory.requests.push(Request { at: Instant::now(), model: model.into(), said, images });
            if std::mem::take(&mut memory.stalls_next) {
                Move::Slow(STALL)
            } else {
                decide(&body, last, &memory.lessons)
            }
        }
        // A side request that gives a schema is one for a title.
        _ if body.to_string().contains("json_schema") => {
            Move::Say(json!({"title": "Scripted"}).to_string())
        }
        _ => Move::Say("Scripted".into()),
    };
    let next = match next {
        Move::Late(time) => {
            std::thread::sleep(time);
            Move::Say("Finished.".into())
        }
        next => next,
    };
    let (Some(dialect), Move::Say(_) | Move::Slow(_) | Move::Call(..)) = (dialect, &next) else {
        let error = json!({"type": "error", "error": {"type": "invalid_request_error", "message": "scripted failure"}}).to_string();
        let status = if dialect.is_some() { "400 Bad Request" } else { "404 Not Found" };
        return write!(
            stream,
            "HTTP/1.1 {status}\r\nContent-Type: application/json\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{error}",
            error.len()
        );
    };
    stream.write_all(
        b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n",
    )?;
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let mut answer = Answer {
        stream,
        id: format!("id{}", COUNT.fetch_add(1, Ordering::Relaxed)),
        model: model.into(),
    };
    [Answer::messages, Answer::chat, Answer::responses][dialect](&mut answer, &next)
}

struct Answer {
    stream: TcpStream,
    id: String,
    model: String,
}

impl Answer {
    fn send(&mut self, event: &Value) -> io::Result<()> {
        let name =
            event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        self.stream.write_all(format!("{name}data: {event}\n\n").as_bytes())
    }

    /// Streams the move's text, each piece in the event that `wrap` makes, and returns all of it.
    fn text(&mut self, next: &Move, wrap: impl Fn(&str) -> Value) -> io::Result<String> {
        const BEAT: Duration = Duration::from_millis(250);
        let (beats, end) = match next {
            Move::Slow(time) => (time.div_duration_f64(BEAT) as usize, "Finished."),
            Move::Say(text) => (0, text.as_str()),
            _ => return Ok(String::new()),
        };
        for _ in 0..beats {
            self.send(&wrap("Thinking.\n\n"))?;
            std::thread::sleep(BEAT);
        }
        self.send(&wrap(end)).map(|()| "Thinking.\n\n".repeat(beats) + end)
    }

    fn messages(&mut self, next: &Move) -> io::Result<()> {
        let usage = json!({"input_tokens": 100, "output_tokens": 10});
        let message = json!({"id": format!("msg_{}", self.id), "type": "message", "role": "assistant", "model": self.model, "content": [], "usage": usage});
        let delta =
            |delta: Value| json!({"type": "content_block_delta", "index": 0, "delta": delta});
        let (block, reason) = match next {
            Move::Call(name, _) => (
                json!({"type": "tool_use", "id": format!("toolu_{}", self.id), "name": name, "input": {}}),
                "tool_use",
            ),
            _ => (json!({"type": "text", "text": ""}), "end_turn"),
        };
        self.send(&json!({"type": "message_start", "message": message}))?;
        self.send(&json!({"type": "content_block_start", "index": 0, "content_block": block}))?;
        if let Move::Call(_, arguments) = next {
            self.send(&delta(json!({"type": "input_json_delta", "partial_json": arguments})))?;
        }
        self.text(next, |text| delta(json!({"type": "text_delta", "text": text})))?;
        self.send(&json!({"type": "content_block_stop", "index": 0}))?;
        self.send(
            &json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        )?;
        self.send(&json!({"type": "message_stop"}))
    }

    fn chat(&mut self, next: &Move) -> io::Result<()> {
        let (id, model) = (self.id.clone(), self.model.clone());
        let chunk = |delta: Value, reason: Option<&str>| json!({"id": id, "object": "chat.completion.chunk", "model": model, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]});
        if let Move::Call(name, arguments) = next {
            let call = json!({"index": 0, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
            self.send(&chunk(json!({"role": "assistant", "tool_calls": [call]}), None))?;
        }
        self.text(next, |text| chunk(json!({"role": "assistant", "content": text}), None))?;
        let mut last = chunk(
            json!({}),
            Some(if matches!(next, Move::Call(..)) { "tool_calls" } else { "stop" }),
        );
        last["usage"] = json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110});
        self.send(&last)?;
        self.stream.write_all(b"data: [DONE]\n\n")
    }

    fn responses(&mut self, next: &Move) -> io::Result<()> {
        let id = self.id.clone();
        self.send(
            &json!({"type": "response.created", "response": {"id": id, "model": self.model}}),
        )?;
        let mut item = json!({"type": "message", "id": format!("msg_{id}"), "role": "assistant", "content": []});
        if let Move::Call(name, arguments) = next {
            item = json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": arguments});
        } else {
            self.send(
                &json!({"type": "response.output_item.added", "output_index": 0, "item": item}),
            )?;
            let delta = |text: &str| json!({"type": "response.output_text.delta", "item_id": format!("msg_{id}"), "output_index": 0, "content_index": 0, "delta": text});
            item["content"] = json!([{"type": "output_text", "text": self.text(next, delta)?}]);
        }
        self.send(&json!({"type": "response.output_item.done", "output_index": 0, "item": item}))?;
        let usage = json!({"input_tokens": 100, "output_tokens": 10, "total_tokens": 110});
        self.send(&json!({"type": "response.completed", "response": {"id": id, "output": [item], "usage": usage}}))
    }
}
