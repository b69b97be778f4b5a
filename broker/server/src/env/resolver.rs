//! Name lookups that neither pile up nor stall when the name server is slow.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

/// Retries come every few milliseconds, and need not all reach the name server.
const REUSE_FOR: Duration = Duration::from_millis(250);
/// How long a fresh answer is awaited when there is an older one to fall back on.
const PATIENCE: Duration = Duration::from_millis(50);
const MAX_NAMES: usize = 4096;

type LookUp = dyn Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync;

pub(super) struct Resolver {
    look_up: Arc<LookUp>,
    names: Mutex<BTreeMap<String, watch::Sender<Name>>>,
}

#[derive(Default)]
struct Name {
    /// A lookup cannot be cancelled, so there is never more than one for a name.
    is_looking: bool,
    looked_at: Option<Instant>,
    /// Outlives a failed lookup: peers still find each other while the name server is down.
    last_found: Vec<IpAddr>,
    last_error: String,
}

impl Resolver {
    pub fn system() -> Self {
        Self::new(|host| Ok((host, 0).to_socket_addrs()?.map(|address| address.ip()).collect()))
    }

    fn new(look_up: impl Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync + 'static) -> Self {
        Self { look_up: Arc::new(look_up), names: Mutex::default() }
    }

    pub async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        if let Ok(ip) = host.parse() {
            return Ok(vec![ip]);
        }
        let mut name = self.refresh(host);
        let has_fallback = !name.borrow().last_found.is_empty();
        let answered = async { drop(name.wait_for(|name| !name.is_looking).await) };
        if has_fallback {
            let _ = timeout(PATIENCE, answered).await;
        } else {
            answered.await;
        }
        let name = name.borrow();
        if name.last_found.is_empty() {
            return Err(io::Error::other(name.last_error.clone()));
        }
        Ok(name.last_found.clone())
    }

    /// Returns once `host` has none of the addresses `old` any more.
    pub async fn until_moved(&self, host: &str, old: &[IpAddr]) {
        loop {
            sleep(REUSE_FOR).await;
            if self.resolve(host).await.is_ok_and(|new| !new.iter().any(|it| old.contains(it))) {
                return;
            }
        }
    }

    fn refresh(&self, host: &str) -> watch::Receiver<Name> {
        let mut names = self.names.lock();
        if names.len() >= MAX_NAMES {
            names.retain(|_, name| name.borrow().is_looking);
        }
        let name = names.entry(host.to_owned()).or_default();
        let is_due = name.send_if_modified(|name| {
            let is_due =
                !name.is_looking && name.looked_at.is_none_or(|at| at.elapsed() >= REUSE_FOR);
            name.is_looking |= is_due;
            is_due
        });
        if is_due {
            let (name, host, look_up) = (name.clone(), host.to_owned(), self.look_up.clone());
            tokio::task::spawn_blocking(move || {
                let outcome = look_up(&host);
                name.send_modify(|name| {
                    (name.is_looking, name.looked_at) = (false, Some(Instant::now()));
                    match outcome {
                        Ok(found) => name.last_found = found,
                        Err(error) => name.last_error = error.to_string(),
                    }
                });
            });
        }
        name.subscribe()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    type Answers = mpsc::Sender<io::Result<Vec<IpAddr>>>;

    /// Each lookup takes one answer, and hangs until there is one.
    fn scripted() -> (Resolver, Answers) {
        let (answers, script) = mpsc::channel();
        let script = Mutex::new(script);
        (Resolver::new(move |_| script.lock().recv().map_err(io::Error::other)?), answers)
    }

    fn ip(last: u8) -> Vec<IpAddr> {
        vec![[127, 0, 0, last].into()]
    }

    async fn expire(resolver: &Resolver) {
        let name = resolver.names.lock()["peer"].clone();
        drop(name.subscribe().wait_for(|name| !name.is_looking).await);
        name.send_modify(|name| name.looked_at = None);
    }

    #[tokio::test]
    async fn callers_share_one_lookup() {
        let (resolver, answers) = scripted();
        let answer = async { answers.send(Ok(ip(1))).unwrap() };
        let (one, other, ()) =
            tokio::join!(biased; resolver.resolve("peer"), resolver.resolve("peer"), answer);
        assert_eq!((one.unwrap(), other.unwrap()), (ip(1), ip(1)));
    }

    #[tokio::test]
    async fn a_name_has_moved_only_when_it_has_another_address() {
        let (resolver, answers) = scripted();
        for answer in [Ok(ip(1)), Err(io::Error::other("no such pod")), Ok(ip(2))] {
            answers.send(answer).unwrap();
        }
        let old = resolver.resolve("peer").await.unwrap();
        resolver.until_moved("peer", &old).await;
        assert_eq!(resolver.names.lock()["peer"].borrow().last_found, ip(2));
    }

    #[tokio::test]
    async fn the_last_answer_serves_while_lookups_hang_or_fail_and_a_new_one_replaces_it() {
        let (resolver, answers) = scripted();
        answers.send(Ok(ip(1))).unwrap();
        for next in [Err(io::Error::other("down")), Ok(ip(2))] {
            assert_eq!(resolver.resolve("peer").await.unwrap(), ip(1));
            if !resolver.names.lock()["peer"].borrow().is_looking {
                expire(&resolver).await;
            }
            assert_eq!(resolver.resolve("peer").await.unwrap(), ip(1));
            answers.send(next).unwrap();
            expire(&resolver).await;
        }
        assert_eq!(resolver.resolve("peer").await.unwrap(), ip(2));
    }
}
