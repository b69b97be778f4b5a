//! One process, as a `turmoil` simulation of its own.
//!
//! `turmoil` cannot hold one host still while the others run, and Raft's tasks and timers are out
//! of the seams' reach. With a simulation each, a paused process is simply not stepped.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::mpsc;

use crate::clock::{self, TICK};

pub struct Process<T> {
    sim: turmoil::Sim<'static>,
    outcome: Rc<Cell<Option<T>>>,
    /// The world's time that the process's own clock has reached.
    reached: Duration,
    jumps: mpsc::Sender<Duration>,
}

impl<T: 'static> Process<T> {
    pub fn start(name: &str, seed: u64, main: impl Future<Output = T> + 'static) -> Self {
        let mut sim = turmoil::Builder::new()
            .rng_seed(seed)
            .tick_duration(TICK)
            .simulation_duration(Duration::MAX)
            .build();
        let (outcome, (jumps, mut jumped)) = (Rc::new(Cell::new(None)), mpsc::channel(1));
        let result = outcome.clone();
        sim.client(name, async move {
            // Local tasks run before all others, so none of those sees the time before the jump.
            tokio::task::spawn_local(async move {
                while let Some(missed) = jumped.recv().await {
                    tokio::time::advance(missed).await;
                }
            });
            result.set(Some(main.await));
            Ok(())
        });
        Self { sim, outcome, reached: clock::now(), jumps }
    }

    /// Runs it for a tick, and returns its result if it has ended.
    pub fn step(&mut self) -> Option<T> {
        let missed = clock::now().saturating_sub(self.reached);
        if !missed.is_zero() {
            // The jump takes the place of this tick.
            self.jumps.try_send(missed + TICK).expect("the previous jump was made");
        }
        self.reached = clock::now() + TICK;
        self.sim.step().expect("the process's main task does not fail");
        self.outcome.take()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[test]
    fn a_paused_process_does_nothing_and_then_finds_that_time_has_passed() {
        let mut process = Process::start("sleeper", 0, async {
            let start = Instant::now();
            let task = tokio::spawn(async move {
                sleep(TICK * 3).await;
                start.elapsed()
            });
            task.await.unwrap()
        });
        assert_eq!(process.step(), None);
        (0..100).for_each(|_| clock::tick());
        let slept = (0..3).find_map(|_| {
            process.step().or_else(|| {
                clock::tick();
                None
            })
        });
        assert_eq!(slept, Some(TICK * 101));
    }
}
