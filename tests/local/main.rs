//! Local mode, on a real API server and with real git. One module for each behaviour.

#[path = "../harness/mod.rs"]
mod harness;

mod branch_table;
mod crashes;
mod creation;
mod deletion;
mod existing_branch;
mod pool;
mod profiles;
mod push;
mod random_work;
mod repair;
mod restarts;
mod retries;
mod runs;
mod simulation;
mod untrusted;
mod validation;
