//! Follows the brokers' pods: which stop, in what order, and which are down together.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use klamm_crds::{CLUSTER_LABEL, KafkaCluster};
use kube::{
    Api, Client, Resource, ResourceExt,
    core::Request,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use parking_lot::Mutex;
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{Namespace, budget, eventually, manifest::CLUSTER, namespace::is_ready, status};

const CONTROLLER_INTERVAL: Duration = Duration::from_millis(300);

/// What happened between two moments of rest.
#[derive(Debug, Default)]
pub struct Roll {
    /// The pods that were deleted or evicted, in order.
    pub stopped: Vec<String>,
    /// The active controller's pod just before each of those stops.
    controllers: Vec<Option<String>>,
    /// Each set of pods that were not ready at one time.
    pub outages: BTreeSet<BTreeSet<String>>,
}

impl Roll {
    pub fn assert_one_at_a_time(&self) {
        assert!(self.outages.iter().all(|down| down.len() == 1), "{self:#?}");
    }

    pub fn assert_each_once(&self, pods: &[String]) {
        let mut stopped = self.stopped.clone();
        stopped.sort();
        assert_eq!(stopped, pods, "{self:#?}");
    }

    /// The lead may also move by itself, so each stop is judged by who had it then.
    pub fn assert_controller_among_the_last(&self, stops: usize) {
        let early = self.stopped.len().saturating_sub(stops);
        for (pod, controller) in self.stopped.iter().zip(&self.controllers).take(early) {
            assert!(controller.as_ref().is_some_and(|controller| controller != pod), "{self:#?}");
        }
    }
}

#[derive(Default)]
struct Log {
    /// The UID of each pod that has not been told to stop.
    running: BTreeMap<String, Option<String>>,
    down: BTreeSet<String>,
    controller: Option<String>,
    roll: Roll,
}

impl Log {
    fn note(&mut self, pod: &Pod, is_gone: bool) {
        let name = pod.name_any();
        let is_leaving = is_gone || pod.metadata.deletion_timestamp.is_some();
        let before = match is_leaving {
            true => self.running.remove(&name),
            false => self.running.insert(name.clone(), pod.uid()),
        };
        if before.is_some_and(|uid| is_leaving || uid != pod.uid()) {
            println!("{name} stops, and the controller was {:?}", self.controller);
            self.roll.stopped.push(name.clone());
            self.roll.controllers.push(self.controller.clone());
        }
        if is_leaving || !is_ready(pod) {
            self.down.insert(name);
            self.roll.outages.insert(self.down.clone());
        } else {
            self.down.remove(&name);
        }
    }
}

pub struct Restarts<'a> {
    namespace: &'a Namespace,
    log: Arc<Mutex<Log>>,
    _tasks: JoinSet<()>,
}

impl<'a> Restarts<'a> {
    /// Begins once the cluster is at rest.
    pub async fn watch(namespace: &'a Namespace) -> Result<Self> {
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        budget::until_open(namespace).await?;
        let (log, mut tasks) = (Arc::<Mutex<Log>>::default(), JoinSet::new());
        tasks.spawn(follow_pods(namespace.api(), log.clone()));
        tasks.spawn(follow_controller(
            namespace.client.clone(),
            namespace.name.clone(),
            log.clone(),
        ));
        let restarts = Self { namespace, log, _tasks: tasks };
        restarts.controller().await?;
        Ok(restarts)
    }

    /// The active controller's pod.
    pub async fn controller(&self) -> Result<String> {
        let known =
            async || self.log.lock().controller.clone().context("no broker says that it is");
        eventually("the controller is known", known).await
    }

    /// The pods that have stopped since the last rest.
    pub fn so_far(&self) -> Vec<String> {
        self.log.lock().roll.stopped.clone()
    }

    pub async fn until_stops(&self, stops: usize) -> Result<Vec<String>> {
        eventually(&format!("{stops} pods have stopped"), async || {
            let stopped = self.so_far();
            ensure!(stopped.len() >= stops, "only {stopped:?} have");
            Ok(stopped)
        })
        .await
    }

    /// Waits for at least this many stops, and then until the cluster is at rest.
    pub async fn until_rest(&self, stops: usize) -> Result<Roll> {
        self.until_stops(stops).await?;
        eventually("every pod is back", async || {
            let down = self.log.lock().down.clone();
            ensure!(down.is_empty(), "{down:?} are down");
            Ok(())
        })
        .await?;
        self.namespace.ready::<KafkaCluster>(CLUSTER).await?;
        budget::until_open(self.namespace).await?;
        eventually("no roll is left in the status", async || {
            let status = status::now(self.namespace).await?;
            ensure!(status.roll.is_none(), "{status:?}");
            Ok(())
        })
        .await?;
        for pod in self.namespace.of_the_cluster::<Pod>().await? {
            let mut containers =
                pod.status.iter().flat_map(|it| it.container_statuses.iter().flatten());
            ensure!(containers.all(|it| it.restart_count == 0), "{} has crashed", pod.name_any());
        }
        Ok(mem::take(&mut self.log.lock().roll))
    }
}

async fn follow_pods(pods: Api<Pod>, log: Arc<Mutex<Log>>) {
    let config = watcher::Config::default().labels(&format!("{CLUSTER_LABEL}={CLUSTER}"));
    let mut events = pin!(watcher(pods, config).default_backoff());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::InitApply(pod) | Event::Apply(pod)) => log.lock().note(&pod, false),
            Ok(Event::Delete(pod)) => log.lock().note(&pod, true),
            Ok(Event::Init | Event::InitDone) => {}
            Err(error) => println!("watching the pods: {error}"),
        }
    }
}

async fn follow_controller(client: Client, namespace: String, log: Arc<Mutex<Log>>) {
    let pods = Request::new(Pod::url_path(&(), Some(&namespace)));
    let is_controller = async |pod: &str| {
        let request = pods.get_subresource("proxy/metrics", &format!("{pod}:9404")).ok()?;
        let page =
            timeout(Duration::from_secs(2), client.request_text(request)).await.ok()?.ok()?;
        Some(page.lines().any(|line| line == "klamm_active_controller 1"))
    };
    loop {
        let candidates = {
            let log = log.lock();
            let mut pods: Vec<_> = log.running.keys().cloned().collect();
            pods.sort_by_key(|pod| (log.controller.as_ref() != Some(pod), log.down.contains(pod)));
            pods
        };
        for pod in candidates {
            if is_controller(&pod).await == Some(true) {
                log.lock().controller = Some(pod);
                break;
            }
        }
        sleep(CONTROLLER_INTERVAL).await;
    }
}
