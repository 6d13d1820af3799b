//! What passes between processes outside the API server.

pub mod copy;
pub mod endpoint;
pub mod pipe;
pub mod run;
pub mod session;
