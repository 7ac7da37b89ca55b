//! The terminal core against alacritty_terminal, an emulator that shares no screen code with it.

mod checks;
mod oracle;
mod output;
mod repaint;
mod robustness;

/// All that a terminal is sent when it attaches.
fn attach(terminal: &mut roost::terminal::Terminal, history: &str) -> String {
    let roost::terminal::Introduction { bytes: first, shows_main: used } =
        terminal.screen.introduce(!history.is_empty());
    first + &terminal.screen.complete(history, used)
}
