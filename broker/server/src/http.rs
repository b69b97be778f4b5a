//! The HTTP listener: `/healthz`, `/readyz` and `/metrics`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Full;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::time::timeout;

use crate::broker::Broker;
use crate::env::{Acceptor, Lane};
use crate::{metrics, network};

const MAX_CONNECTIONS: usize = 256;
/// So that no one client keeps the probes out.
const MAX_CONNECTIONS_PER_ADDRESS: usize = 32;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(10);
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

pub(crate) async fn serve(broker: Arc<Broker>, acceptor: Box<dyn Acceptor>) {
    let slots = network::Slots::fixed(MAX_CONNECTIONS, MAX_CONNECTIONS_PER_ADDRESS);
    loop {
        let (stream, _, slot) = network::accept(&broker, &*acceptor, &slots).await;
        let served = broker.clone();
        let service = service_fn(move |request: hyper::Request<_>| {
            let (broker, path) = (served.clone(), request.uri().path().to_owned());
            async move { Ok::<_, Infallible>(respond(broker, &path).await) }
        });
        let exchange = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(MAX_REQUEST_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        broker.env.spawn_on(Lane::Control, async move {
            // A broken exchange is the client's concern.
            let _ = timeout(EXCHANGE_TIMEOUT, exchange).await;
            drop(slot);
        });
    }
}

async fn respond(broker: Arc<Broker>, path: &str) -> Response<Full<bytes::Bytes>> {
    let (status, content_type, body) = match path {
        "/healthz" => (StatusCode::OK, PLAIN_TEXT, "alive\n".into()),
        "/readyz" if broker.lifecycle.is_ready() => (StatusCode::OK, PLAIN_TEXT, "ready\n".into()),
        "/readyz" => (StatusCode::SERVICE_UNAVAILABLE, PLAIN_TEXT, "not ready\n".into()),
        "/metrics" => {
            // It takes the partitions' locks, which the control lane must never wait for.
            let env = broker.env.clone();
            let page = env.run_on(Lane::Data, async move { metrics::render(&broker) }).await;
            (StatusCode::OK, metrics::CONTENT_TYPE, page)
        }
        _ => (StatusCode::NOT_FOUND, PLAIN_TEXT, "try /healthz, /readyz or /metrics\n".into()),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
