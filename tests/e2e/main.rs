//! The chart and the real image, on two nodes with real kubelets, in namespaces that enforce `restricted`.

#[path = "../harness/mod.rs"]
mod harness;

mod availability;
mod failures;
mod gitops;
mod main_job;
mod real_repositories;
mod settlement;
mod storage;
mod warm;
