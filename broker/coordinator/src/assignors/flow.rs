//! How many partitions of each kind go to each pool of members: a flow of least cost.
//!
//! The cost is imbalance first, then partitions that are read from another rack, then moves. The
//! search starts from the present assignment, and cancels cycles of negative cost until none is
//! left. So it does little when little has changed, and is valid wherever it stops.

/// Each weight outweighs any sum of the next along one cycle.
const IMBALANCE: i128 = 1 << 64;
const REMOTE: i128 = 1 << 32;
const MOVE: i128 = 1;

/// Bounds the time that a group with very many different subscriptions holds up its shard.
const MAX_STEPS: usize = 50_000_000;

/// The way from one kind of partition to one pool that may take it.
pub(super) struct Route {
    pub kind: usize,
    pub pool: usize,
    pub is_local: bool,
    /// How many of that kind the pool has now.
    pub held: usize,
}

pub(super) struct Problem {
    /// The number of partitions of each kind.
    pub supply: Vec<usize>,
    /// The number of members of each pool.
    pub pool_sizes: Vec<usize>,
    /// Sorted by kind.
    pub routes: Vec<Route>,
}

/// A change that the present flow allows, for `room` partitions at `cost` each.
#[derive(Clone, Copy)]
struct Edge {
    from: usize,
    to: usize,
    cost: i128,
    room: usize,
    effect: Effect,
}

#[derive(Clone, Copy)]
enum Effect {
    Raise(usize),
    Lower(usize),
    /// A pool's load follows from its routes.
    None,
}

struct Flow<'a> {
    problem: &'a Problem,
    amounts: Vec<usize>,
    loads: Vec<usize>,
    steps: usize,
}

/// The number of partitions for each route.
pub(super) fn solve(problem: &Problem) -> Vec<usize> {
    let amounts = vec![0; problem.routes.len()];
    let mut flow = Flow { problem, amounts, loads: vec![0; problem.pool_sizes.len()], steps: 0 };
    for (index, route) in problem.routes.iter().enumerate() {
        flow.apply(Effect::Raise(index), route.held);
    }
    flow.place_the_unowned();
    while let Some(cycle) = flow.negative_cycle() {
        let room = cycle.iter().map(|edge| edge.room).min().unwrap_or(0);
        for edge in cycle {
            flow.apply(edge.effect, room);
        }
    }
    flow.amounts
}

impl Flow<'_> {
    fn apply(&mut self, effect: Effect, count: usize) {
        match effect {
            Effect::Raise(route) => {
                self.amounts[route] += count;
                self.loads[self.problem.routes[route].pool] += count;
            }
            Effect::Lower(route) => {
                self.amounts[route] -= count;
                self.loads[self.problem.routes[route].pool] -= count;
            }
            Effect::None => {}
        }
    }

    /// A greedy start, which leaves few cycles to cancel.
    fn place_the_unowned(&mut self) {
        let (problem, mut start) = (self.problem, 0);
        for routes in problem.routes.chunk_by(|a, b| a.kind == b.kind) {
            let held: usize = routes.iter().map(|route| route.held).sum();
            for _ in held..problem.supply[routes[0].kind] {
                let cheapest = routes.iter().zip(start..).min_by_key(|(route, _)| {
                    (self.loads[route.pool] / problem.pool_sizes[route.pool], !route.is_local)
                });
                self.apply(cheapest.map_or(Effect::None, |(_, index)| Effect::Raise(index)), 1);
            }
            start += routes.len();
        }
    }

    /// The nodes are the kinds, then the pools, then one sink.
    fn edges(&self) -> Vec<Edge> {
        let Problem { supply, pool_sizes, routes } = self.problem;
        let (first_pool, sink) = (supply.len(), supply.len() + pool_sizes.len());
        let mut edges = Vec::new();
        let mut add = |from, to, cost, room, effect| {
            edges.push(Edge { from, to, cost, room, effect });
        };
        for (index, (route, &amount)) in routes.iter().zip(&self.amounts).enumerate() {
            let (kind, pool) = (route.kind, first_pool + route.pool);
            let distance = if route.is_local { 0 } else { REMOTE };
            if amount < route.held {
                add(kind, pool, distance, route.held - amount, Effect::Raise(index));
            } else {
                add(kind, pool, distance + MOVE, usize::MAX, Effect::Raise(index));
            }
            if amount > route.held {
                add(pool, kind, -distance - MOVE, amount - route.held, Effect::Lower(index));
            } else if amount > 0 {
                add(pool, kind, -distance, amount, Effect::Lower(index));
            }
        }
        // A partition costs as much as the member that gets it has already.
        for (pool, (&size, &load)) in (first_pool..).zip(pool_sizes.iter().zip(&self.loads)) {
            let cost = |load: usize| IMBALANCE * (load / size) as i128;
            add(pool, sink, cost(load), size - load % size, Effect::None);
            if let Some(less) = load.checked_sub(1) {
                add(sink, pool, -cost(less), less % size + 1, Effect::None);
            }
        }
        edges
    }

    /// Bellman-Ford, which stops as soon as the edges that it has chosen form a cycle.
    fn negative_cycle(&mut self) -> Option<Vec<Edge>> {
        let edges = self.edges();
        let nodes = self.problem.supply.len() + self.problem.pool_sizes.len() + 1;
        let (mut distance, mut way_in) = (vec![0; nodes], vec![None; nodes]);
        while self.steps < MAX_STEPS {
            self.steps += edges.len() + nodes;
            let mut has_improved = false;
            for edge in &edges {
                if distance[edge.from] + edge.cost < distance[edge.to] {
                    distance[edge.to] = distance[edge.from] + edge.cost;
                    way_in[edge.to] = Some(edge);
                    has_improved = true;
                }
            }
            if !has_improved {
                break;
            }
            if let Some(cycle) = cycle_in(&way_in) {
                return Some(cycle);
            }
        }
        None
    }
}

fn cycle_in(way_in: &[Option<&Edge>]) -> Option<Vec<Edge>> {
    let mut reached_from = vec![None; way_in.len()];
    for start in 0..way_in.len() {
        let mut node = start;
        while let (None, Some(edge)) = (reached_from[node], way_in[node]) {
            reached_from[node] = Some(start);
            node = edge.from;
        }
        if reached_from[node] == Some(start) {
            let back = |edge: &&Edge| way_in[edge.from].filter(|_| edge.from != node);
            return Some(std::iter::successors(way_in[node], back).copied().collect());
        }
    }
    None
}
