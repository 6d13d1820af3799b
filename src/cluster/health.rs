//! The kubelet's probes.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use axum::routing::get;

pub const PORT: u16 = 8081;
pub const PATH: &str = "/healthz";

/// Answers for as long as the runtime does. Start it once the process is ready.
pub async fn serve() -> io::Result<()> {
    let addresses = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, PORT)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, PORT))];
    let listener = tokio::net::TcpListener::bind(addresses.as_slice()).await?;
    tokio::spawn(axum::serve(listener, axum::Router::new().route(PATH, get("ok\n"))).into_future());
    Ok(())
}
