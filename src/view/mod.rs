//! The full-screen view.
//!
//! - `driver` owns the terminal, and `visit` lends it. `background` and `review::requests` run the
//!   slow work. Nothing else does I/O.
//! - `app` owns the components and routes to them. `event` lists what goes in and comes out.
//! - `actions` is the table of what each key does now.
//! - Each component keeps its state, its handling of input and its drawing in one file.
//!
//! To add a key: name it in `config/bindings.rs`, add an `Action` and its entry in `actions`, and
//! handle that in `App::perform`. To add a form: write its component, give it a `Mode`, and follow
//! the compiler's errors.

mod actions;
mod app;
mod background;
mod driver;
mod event;
mod visit;
mod worktree_marks;

// The components.
mod batch;
mod chat_picker;
mod check_tab;
mod command_form;
mod drafts;
mod empty_list;
mod footer;
mod group_reply;
mod hand_over;
mod header;
mod help;
mod history;
mod job_list;
mod mentions;
mod options;
mod pages;
mod palette;
mod pane;
mod preview;
mod reader;
mod removals;
mod rename;
mod review;
mod search;
mod task_box;

// What they are built from.
mod conversation;
mod draw;
mod job_row;
mod landing_form;
mod layout;
mod markdown;
mod notify;
mod paragraph;
mod picker;
mod resume_picker;
mod saved;
mod status;
mod subject;
mod syntax;
mod text_box;
mod theme;

#[cfg(test)]
mod tests;

pub(crate) use self::driver::run;
