//! Pure decisions. Nothing here reads a clock, a disk or the API server.

pub mod attach;
pub mod branch;
pub mod creation;
pub mod proof;
pub mod push;
pub mod queue;
pub mod refusal;
pub mod session;
pub mod template;
pub mod url;
