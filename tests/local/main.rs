//! Local mode, on a real API server and with real git. One module for each behaviour.

#[path = "../harness/mod.rs"]
mod harness;

mod backup;
mod branch_table;
mod copies;
mod crashes;
mod creation;
mod credentials;
mod daytona;
mod deletion;
mod existing_branch;
mod exports;
mod faults;
mod fuzzing;
mod large_files;
mod plugin;
mod pool;
mod profiles;
mod push;
mod random_work;
mod repair;
mod restarts;
mod retries;
mod runs;
mod sessions;
mod shapes;
mod simulation;
mod submodules;
mod transitions;
mod untrusted;
mod validation;
