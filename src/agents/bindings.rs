//! Turns a key from an agent's own settings, such as `ctrl+x enter` or `ctrl-q`, into bytes.

use serde_json::Value;

/// The bytes of the first of these keys that cannot confirm a dialog or type a character.
pub(super) fn first_safe_key<'a>(keys: impl IntoIterator<Item = &'a str>) -> Option<String> {
    keys.into_iter().find_map(|chord| {
        let presses: Vec<_> = chord.split_whitespace().map(press).collect::<Option<_>>()?;
        presses.first().is_some_and(|first| first != "\r").then(|| presses.concat())
    })
}

/// The keys of a setting that holds one key or a list of them. `None` if it is not set.
pub(super) fn keys_of(setting: &Value) -> Option<Vec<&str>> {
    match setting {
        Value::String(key) => Some(vec![key]),
        Value::Array(keys) => Some(keys.iter().filter_map(Value::as_str).collect()),
        _ => None,
    }
}

/// The kitty form is used where the older one is ambiguous: ESC CR can be read as Esc, then Enter.
fn press(key: &str) -> Option<String> {
    const SHIFT: u8 = 1;
    const ALT: u8 = 2;
    const CTRL: u8 = 4;
    const SUPER: u8 = 8;
    let key = key.to_lowercase();
    let mut parts = key.rsplit(['+', '-']);
    let name = parts.next()?;
    let modifiers = parts.try_fold(0, |all, modifier| match modifier {
        "shift" => Some(all | SHIFT),
        "alt" | "meta" | "opt" | "option" => Some(all | ALT),
        "ctrl" | "control" => Some(all | CTRL),
        "super" | "cmd" | "command" => Some(all | SUPER),
        _ => None,
    })?;
    let code = match name {
        "enter" | "return" => '\r',
        "tab" => '\t',
        "space" if modifiers > SHIFT => ' ',
        letter if modifiers > SHIFT => letter.parse().ok()?,
        _ => return None,
    };
    Some(match (modifiers, code) {
        (0, _) => code.into(),
        // These would be read as Backspace, Tab, and either form of Enter.
        (CTRL, 'a'..='z') if !"hijm".contains(code) => char::from(code as u8 & 0x1f).into(),
        _ => format!("\x1b[{};{}u", u32::from(code), modifiers + 1),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_could_confirm_a_dialog_is_passed_over() {
        let key = |keys: &[&str]| first_safe_key(keys.iter().copied());
        assert_eq!(key(&["enter", "y", "f99", "Meta+Enter"]).unwrap(), "\x1b[13;3u");
        assert_eq!(key(&["ctrl+x enter"]).unwrap(), "\x18\r");
        assert_eq!(key(&["ctrl-q"]).unwrap(), "\x11");
        assert_eq!(key(&["ctrl+j"]).unwrap(), "\x1b[106;5u");
        assert_eq!(key(&["enter", ""]), None);
    }
}
