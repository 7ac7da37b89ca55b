//! The terminal core against alacritty_terminal, an emulator that shares no screen code with it.

#[path = "../fuzz/checks.rs"]
mod checks;
mod oracle;
mod output;
mod repaint;
mod robustness;
