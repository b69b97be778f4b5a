//! `/healthz` and `/readyz` for the kubelet.

use std::{
    convert::Infallible,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use hyper::{Request, Response, StatusCode, body::Incoming, server::conn::http1, service};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, task::JoinSet, time};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

const MAX_CONNECTIONS: usize = 64;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(2);

/// Serves until it is dropped.
pub struct Health {
    ready: Arc<AtomicBool>,
    _server: AbortOnDropHandle<()>,
}

impl Health {
    pub async fn serve(port: u16) -> anyhow::Result<Self> {
        // The first serves both families; the second is for kernels without IPv6.
        let addresses = [IpAddr::from(Ipv6Addr::UNSPECIFIED), Ipv4Addr::UNSPECIFIED.into()];
        let listener = TcpListener::bind(&addresses.map(|ip| SocketAddr::new(ip, port))[..])
            .await
            .with_context(|| format!("cannot listen on port {port} (--health-port)"))?;
        let ready = Arc::new(AtomicBool::new(false));
        let server = tokio::spawn(accept(listener, Arc::clone(&ready)));
        Ok(Self { ready, _server: AbortOnDropHandle::new(server) })
    }

    pub fn set_ready(&self) {
        self.ready.store(true, Ordering::Relaxed);
    }
}

async fn accept(listener: TcpListener, ready: Arc<AtomicBool>) {
    let mut connections = JoinSet::new();
    loop {
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                warn!(%error, "cannot accept a health check");
                time::sleep(CONNECTION_TIMEOUT).await;
                continue;
            }
        };
        let ready = ready.load(Ordering::Relaxed);
        let service = service::service_fn(move |request: Request<Incoming>| async move {
            Ok::<_, Infallible>(answer(request.uri().path(), ready))
        });
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        connections.spawn(time::timeout(CONNECTION_TIMEOUT, connection));
    }
}

fn answer(path: &str, ready: bool) -> Response<String> {
    let status = match path {
        "/readyz" if !ready => StatusCode::SERVICE_UNAVAILABLE,
        "/healthz" | "/readyz" => StatusCode::OK,
        _ => StatusCode::NOT_FOUND,
    };
    let mut response = Response::new(format!("{status}\n"));
    *response.status_mut() = status;
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operator_that_is_starting_is_alive_but_not_ready() {
        assert_eq!(answer("/healthz", false).status(), StatusCode::OK);
        assert_eq!(answer("/readyz", false).status(), StatusCode::SERVICE_UNAVAILABLE);
        assert_eq!(answer("/readyz", true).status(), StatusCode::OK);
        assert_eq!(answer("/", true).status(), StatusCode::NOT_FOUND);
    }
}
