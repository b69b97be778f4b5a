//! Calls to another node that keep their connection when the caller gives up.
//!
//! A heartbeat of Raft gets a fraction of a second. If a late answer cost the connection,
//! each later call would need a TLS handshake in that time too, and a busy node would never recover.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use klamm_wire::Request;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::peer::{Dialer, Peer, PeerError};
use crate::env::{Address, Lane};

/// One that has lain for longer may lead to a host that is gone, and would cost a call its timeout.
const SPARE_FOR: Duration = Duration::from_secs(3);
const MAX_SPARES: usize = 128;

/// The connections that lines have left behind, the oldest first.
#[derive(Default)]
pub(crate) struct Spares(Mutex<VecDeque<(Instant, Peer)>>);

impl Spares {
    fn put(&self, peer: Peer) {
        if peer.connected_to().is_some() {
            let mut spares = self.0.lock();
            spares.push_back((Instant::now(), peer));
            if spares.len() > MAX_SPARES {
                spares.pop_front();
            }
        }
    }

    fn take(&self, to: &Address) -> Option<Peer> {
        let mut spares = self.0.lock();
        spares.retain(|(since, _)| since.elapsed() < SPARE_FOR);
        let newest = spares.iter().rposition(|(_, peer)| peer.connected_to() == Some(to))?;
        spares.remove(newest).map(|(_, peer)| peer)
    }
}

pub(crate) struct Line {
    dialer: Dialer,
    spares: Arc<Spares>,
    /// With the time of its last use.
    own: Option<(Instant, Peer)>,
}

impl Line {
    pub fn new(dialer: Dialer, spares: Arc<Spares>) -> Self {
        Self { dialer, spares, own: None }
    }

    pub async fn call<R>(
        &mut self,
        to: Address,
        request: R,
        limit: Duration,
    ) -> Result<R::Response, PeerError>
    where
        R: Request<Response: Send> + Send + Sync + 'static,
    {
        let own = self.own.take().map(|(_, peer)| peer).filter(|it| it.connected_to() == Some(&to));
        let mut peer = own.or_else(|| self.spares.take(&to)).unwrap_or_else(|| self.dialer.peer());
        let ((done, outcome), spares, address) =
            (oneshot::channel(), self.spares.clone(), to.clone());
        self.dialer.env().spawn_on(Lane::Control, async move {
            let response = peer.call(&address, &request, limit).await;
            if let Err((_, peer)) = done.send((response, peer)) {
                spares.put(peer);
            }
        });
        // There is no outcome if this broker is stopping.
        let (response, peer) = outcome.await.map_err(|_| PeerError::Timeout(to))?;
        self.own = Some((Instant::now(), peer));
        response
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if let Some((_, peer)) = self.own.take().filter(|(used, _)| used.elapsed() < SPARE_FOR) {
            self.spares.put(peer);
        }
    }
}

#[cfg(test)]
mod tests {
    use klamm_client::read_frame;
    use klamm_wire::frame::{RequestHeader, encode_response};
    use klamm_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
    use tokio::io::AsyncWriteExt;
    use tokio::net::{TcpListener, TcpStream};
    use tokio::task::yield_now;

    use super::*;
    use crate::env::Env;

    async fn answer(stream: &mut TcpStream) {
        let mut frame = read_frame(stream, 1024).await.unwrap().unwrap();
        let RequestHeader { api_key, api_version, correlation_id, .. } =
            RequestHeader::decode(&mut frame).unwrap();
        let api_keys = vec![ApiVersion { api_key, min_version: 0, max_version: api_version }];
        let response = ApiVersionsResponse { api_keys, ..Default::default() };
        let frame = encode_response::<ApiVersionsRequest>(&response, api_version, correlation_id);
        stream.write_all_buf(&mut frame.unwrap()).await.unwrap();
    }

    #[tokio::test]
    async fn a_call_that_is_given_up_in_its_handshake_leaves_its_connection_to_the_next() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let to = Address { host: "127.0.0.1".into(), port: listener.local_addr().unwrap().port() };
        let (dialer, spares) = (Dialer::plain(Env::system().unwrap()), Arc::<Spares>::default());
        let call = async || {
            let mut line = Line::new(dialer.clone(), spares.clone());
            line.call(to.clone(), ApiVersionsRequest::default(), Duration::from_secs(60)).await
        };
        let (mut stream, _) = tokio::select! {
            accepted = listener.accept() => accepted.unwrap(),
            ended = call() => panic!("{ended:?}"),
        };
        drop(listener);
        answer(&mut stream).await;
        answer(&mut stream).await;
        while spares.0.lock().is_empty() {
            yield_now().await;
        }
        tokio::select! {
            response = call() => assert_eq!(response.unwrap().api_keys.len(), 1),
            () = async { answer(&mut stream).await; std::future::pending().await } => {}
        }
    }
}
