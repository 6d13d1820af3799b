//! Local mode, on a real API server and with real git. One module for each behaviour.

#[path = "../harness/mod.rs"]
mod harness;

mod branch_table;
mod creation;
mod deletion;
mod existing_branch;
mod push;
mod random_work;
mod repair;
mod restarts;
mod runs;
mod untrusted;
mod validation;
