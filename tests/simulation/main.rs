//! The lifecycle on a virtual clock, against a simulated host, agent and database.

mod followed;
mod rules;
mod schedules;
mod world;
