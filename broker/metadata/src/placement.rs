//! Chooses the replicas of new partitions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use klamm_wire::NodeId;

use crate::Image;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PlacementError {
    #[error("the replication factor must be at least 1")]
    NoReplicas,
    #[error(
        "only {0} broker(s) are registered and not draining; lower the replication factor or add brokers"
    )]
    TooFewBrokers(usize),
    #[error("every broker is fenced or stopping; try again when one is running")]
    NoActiveBroker,
}

/// A broker that can be given replicas.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Candidate {
    pub node: NodeId,
    /// Brokers without a rack count as one rack.
    pub rack: Option<String>,
    /// An inactive broker is used only to reach the factor or another rack, and never leads.
    pub active: bool,
}

/// Places partitions one by one where the load is least, and counts each as load for the next.
#[derive(Debug, Clone)]
pub struct Placer {
    /// By node id. Brokers are named by their position here.
    brokers: Vec<Load>,
    rack_count: usize,
    /// For (leader, follower): in how many partitions that follower would take over first.
    successions: BTreeMap<(usize, usize), usize>,
}

#[derive(Debug, Clone)]
struct Load {
    node: NodeId,
    rack: usize,
    active: bool,
    replicas: usize,
    leaders: usize,
}

impl Placer {
    /// Starts with no load on any broker.
    pub fn new(candidates: impl IntoIterator<Item = Candidate>) -> Self {
        let by_node: BTreeMap<_, _> = candidates.into_iter().map(|c| (c.node, c)).collect();
        let mut racks = BTreeMap::new();
        let mut brokers = Vec::new();
        for Candidate { node, rack, active } in by_node.into_values() {
            let unused = racks.len();
            let rack = *racks.entry(rack).or_insert(unused);
            brokers.push(Load { node, rack, active, replicas: 0, leaders: 0 });
        }
        Self { brokers, rack_count: racks.len(), successions: BTreeMap::new() }
    }

    /// Starts with the brokers that are not draining, and the partitions that they are to hold.
    pub fn for_image(image: &Image) -> Self {
        let mut placer = Self::new(image.staying_brokers().map(|broker| Candidate {
            node: broker.id,
            rack: broker.rack.clone(),
            active: broker.is_active(),
        }));
        for (_, partition) in image.partitions() {
            placer.count(partition.target());
        }
        placer
    }

    /// Counts a partition that was placed some other way.
    pub fn count(&mut self, replicas: &[NodeId]) {
        let known: Vec<_> = replicas.iter().filter_map(|node| self.position(*node)).collect();
        self.change_load(&known, 1);
    }

    /// Returns the replicas of `count` more partitions of a topic, each with its preferred leader
    /// first. `leaders` are the preferred leaders of the partitions that the topic has already.
    ///
    /// Leaders are spread evenly within the topic first, and the remainder goes to the brokers that
    /// lead least. Otherwise a broker that has just joined would get all of a new topic's traffic.
    pub fn place(
        &mut self,
        count: usize,
        factor: usize,
        leaders: &[NodeId],
    ) -> Result<Vec<Vec<NodeId>>, PlacementError> {
        if factor == 0 {
            return Err(PlacementError::NoReplicas);
        }
        if factor > self.brokers.len() {
            return Err(PlacementError::TooFewBrokers(self.brokers.len()));
        }
        let mut led_in_topic = vec![0_usize; self.brokers.len()];
        for leader in leaders.iter().filter_map(|node| self.position(*node)) {
            led_in_topic[leader] += 1;
        }
        let mut placed = Vec::new();
        for _ in 0..count {
            let (leader, _) = (self.brokers.iter().enumerate())
                .filter(|(_, broker)| broker.active)
                .min_by_key(|(at, broker)| {
                    // Where there are followers to place, keep the emptier brokers free for that.
                    let alone = (factor == 1).then_some(broker.replicas);
                    (led_in_topic[*at], broker.leaders, alone, Reverse(broker.replicas))
                })
                .ok_or(PlacementError::NoActiveBroker)?;
            led_in_topic[leader] += 1;
            let replicas = self.with_followers(leader, factor);
            self.change_load(&replicas, 1);
            placed.push(replicas);
        }
        // A lone partition keeps its followers: they were chosen to vary from topic to topic.
        if count > 1 {
            placed.iter_mut().rev().for_each(|replicas| self.even_out(replicas));
        }
        let name = |at: usize| self.brokers[at].node;
        Ok(placed.into_iter().map(|replicas| replicas.into_iter().map(name).collect()).collect())
    }

    /// Choosing one partition at a time can leave a broker well ahead at the end. Moves followers
    /// from such brokers to emptier ones, where the spread over racks does not suffer.
    fn even_out(&mut self, replicas: &mut [usize]) {
        for slot in (1..replicas.len()).rev() {
            let from = &self.brokers[replicas[slot]];
            let in_rack =
                |rack| replicas.iter().filter(|at| self.brokers[**at].rack == rack).count();
            let emptier = (self.brokers.iter().enumerate())
                .filter(|(_, to)| from.active && to.active && to.replicas + 1 < from.replicas)
                .filter(|(at, _)| !replicas.contains(at))
                .filter(|(_, to)| to.rack == from.rack || in_rack(to.rack) < in_rack(from.rack))
                .min_by_key(|(_, to)| to.replicas);
            if let Some((to, _)) = emptier {
                self.change_load(replicas, -1);
                replicas[slot] = to;
                self.change_load(replicas, 1);
            }
        }
    }

    fn with_followers(&self, leader: usize, factor: usize) -> Vec<usize> {
        let size = self.brokers.len();
        let successions = |at: usize| self.successions.get(&(leader, at)).copied().unwrap_or(0);
        let mut replicas = vec![leader];
        let mut in_rack = vec![0_usize; self.rack_count];
        in_rack[self.brokers[leader].rack] = 1;
        // Starting after the leader breaks ties differently for each leader.
        let mut others: Vec<_> = (1..size).map(|step| (leader + step) % size).collect();
        for _ in 1..factor {
            let best = others.iter().enumerate().min_by_key(|(_, at)| {
                let broker = &self.brokers[**at];
                let neighbours = in_rack[broker.rack];
                // A broker that leads little is about to get replicas as a leader.
                let followed = broker.replicas - broker.leaders;
                (neighbours > 0, !broker.active, neighbours, followed, successions(**at))
            });
            let Some((found, _)) = best else { break };
            let follower = others.remove(found);
            in_rack[self.brokers[follower].rack] += 1;
            replicas.push(follower);
        }
        // Elections follow this order, so vary who takes over from each leader.
        replicas[1..].sort_by_key(|at| (!self.brokers[*at].active, successions(*at)));
        replicas
    }

    fn change_load(&mut self, replicas: &[usize], by: isize) {
        let change = |count: &mut usize| *count = count.saturating_add_signed(by);
        for at in replicas {
            change(&mut self.brokers[*at].replicas);
        }
        if let [leader, ..] = replicas {
            change(&mut self.brokers[*leader].leaders);
        }
        if let [leader, successor, ..] = replicas {
            change(self.successions.entry((*leader, *successor)).or_default());
        }
    }

    fn position(&self, node: NodeId) -> Option<usize> {
        self.brokers.binary_search_by_key(&node, |broker| broker.node).ok()
    }
}
