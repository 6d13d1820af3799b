//! The chart and the real image, on two nodes with real kubelets, in namespaces that enforce `restricted`.

#[path = "../harness/mod.rs"]
mod harness;

mod availability;
mod backup;
mod copies;
mod failures;
mod gitops;
mod main_job;
mod permissions;
mod plugin;
mod power_loss;
mod real_repositories;
mod settlement;
mod soak;
mod storage;
mod warm;
