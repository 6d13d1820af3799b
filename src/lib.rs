//! Coppice gives each agent task its own git worktree, and a sandbox to work in.
//!
//! Each module imports only those above it, and `keeper` and `operator` never import each other.

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod api;

pub mod rules;

mod fault;

pub mod files;

pub mod git;

pub mod store;

pub mod snapshot;

pub mod slot;

pub mod cluster;

pub mod wire;

pub mod shim;

pub mod provider;

pub mod keeper;

pub mod operator;

pub mod cli;
