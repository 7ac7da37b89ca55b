//! The palette, which finds every action by its name or by what it does.

use super::draw::SEPARATOR;
use super::help::listed_actions;
use super::picker::{Item, Picker};
use crate::config::{KeyAction, KeyBindings};

/// Lists every action, with those that apply now first.
pub(super) fn palette(keys: &KeyBindings, applicable: &[KeyAction]) -> Picker<KeyAction> {
    let mut actions: Vec<_> =
        listed_actions(applicable).filter(|info| info.action != KeyAction::Palette).collect();
    actions.sort_by_key(|info| !applicable.contains(&info.action));
    let items = actions.into_iter().map(|info| {
        let key = if applicable.contains(&info.action) {
            keys.label(info.action)
        } else {
            "not now".into()
        };
        // With this label, the reflex `:q` quits, and does not mark a question done.
        let label = if info.action == KeyAction::Back {
            "back or quit".into()
        } else {
            info.name.replace('_', " ")
        };
        Item { value: info.action, label, note: format!("{key}{SEPARATOR}{}", info.help) }
    });
    Picker::new("Actions".into(), items.collect())
}
