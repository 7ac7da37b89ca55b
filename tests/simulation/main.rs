//! The lifecycle and the host's core on a virtual clock, against a modelled agent and database.

mod agent;
mod delivery;
mod followed;
mod host;
mod rules;
mod schedules;
mod world;
