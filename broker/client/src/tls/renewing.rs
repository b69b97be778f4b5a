//! A TLS configuration that follows its files.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::{info, warn};

use super::{Material, Pem, TlsError, TlsSettings};

const LOOK_EVERY: Duration = Duration::from_secs(1);

type Build<T> = dyn Fn(&TlsSettings, &Material) -> Result<T, TlsError> + Send + Sync;

/// The files are read when a handshake needs them, so an idle process reads nothing. Their content
/// is compared and not their times, which a swap of symbolic links need not change.
pub struct Renewing<T> {
    settings: TlsSettings,
    build: Box<Build<T>>,
    state: Mutex<State<T>>,
}

struct State<T> {
    built: Arc<T>,
    /// What the last look found, usable or not, so that each fault is reported once.
    found: Result<Material, TlsError>,
    /// `None` during a look.
    looked_at: Option<Instant>,
}

impl<T: Send + Sync + 'static> Renewing<T> {
    pub fn new(
        settings: TlsSettings,
        build: impl Fn(&TlsSettings, &Material) -> Result<T, TlsError> + Send + Sync + 'static,
    ) -> Result<Arc<Self>, TlsError> {
        let material = Material::read(&settings)?;
        let built = Arc::new(build(&settings, &material)?);
        let state = State { built, found: Ok(material), looked_at: Some(Instant::now()) };
        Ok(Arc::new(Self { settings, build: Box::new(build), state: Mutex::new(state) }))
    }

    pub fn settings(&self) -> &TlsSettings {
        &self.settings
    }

    /// The newest that was whole.
    pub async fn current(self: &Arc<Self>) -> Arc<T> {
        let is_due = |at: &mut Instant| at.elapsed() >= LOOK_EVERY;
        if self.files().next().is_some() && self.state.lock().looked_at.take_if(is_due).is_some() {
            let this = self.clone();
            // If the runtime is going away, the old one will do.
            let _ = tokio::task::spawn_blocking(move || this.look()).await;
        }
        self.state.lock().built.clone()
    }

    fn files(&self) -> impl Iterator<Item = &Pem> {
        let identity = self.settings.identity.iter().flat_map(|it| [&it.chain, &it.key]);
        identity.chain(&self.settings.trust).filter(|it| matches!(it, Pem::File(_)))
    }

    fn look(&self) {
        let found = Material::read(&self.settings);
        let is_new = self.state.lock().found != found;
        let built =
            is_new.then(|| (self.build)(&self.settings, found.as_ref().map_err(Clone::clone)?));
        let mut state = self.state.lock();
        (state.found, state.looked_at) = (found, Some(Instant::now()));
        match built {
            Some(Ok(built)) => {
                state.built = Arc::new(built);
                let mut files = Vec::from_iter(self.files().map(Pem::to_string));
                files.dedup();
                info!("new connections use what is now in {}", files.join(", "));
            }
            Some(Err(error)) => warn!("keeping the certificates that were read before: {error}"),
            None => {}
        }
    }
}
