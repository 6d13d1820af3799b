//! Serves the kubelet's probes, and Prometheus.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use axum::routing::get;

use super::metrics::METRICS;

pub const PORT: u16 = 8081;
/// Monitors find the port by this name.
pub const PORT_NAME: &str = "metrics";
pub const PATH: &str = "/healthz";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Answers for as long as the runtime does. Start it once the process is ready.
pub async fn serve() -> io::Result<()> {
    serve_on(&[(Ipv6Addr::UNSPECIFIED, PORT).into(), (Ipv4Addr::UNSPECIFIED, PORT).into()]).await
}

/// Takes the first address that it can.
pub async fn serve_on(addresses: &[SocketAddr]) -> io::Result<()> {
    let listener = tokio::net::TcpListener::bind(addresses).await?;
    tracing::info!(address = %listener.local_addr()?, "serving metrics");
    let metrics = async || ([("content-type", OPEN_METRICS)], METRICS.render());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route(PATH, get("ok\n")).route("/metrics", get(metrics)))
            .into_future(),
    );
    Ok(())
}
