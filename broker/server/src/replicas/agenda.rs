//! When each partition next needs a chore done, so that an idle one is never looked at.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_wire::PartitionId;
use parking_lot::Mutex;

#[derive(Default)]
pub(super) struct Agenda(Mutex<BTreeSet<(Duration, PartitionId)>>);

/// A partition's place in an agenda. It is kept under the partition's lock, which saves most
/// changes from taking the agenda's.
#[derive(Default)]
pub(super) struct Appointment(Option<Duration>);

impl Agenda {
    /// Makes sure that the partition comes up by `due`. Whoever takes it books the next time.
    pub fn book(&self, id: PartitionId, booked: &mut Appointment, due: Option<Duration>) {
        let Some(due) = due.filter(|&due| booked.0.is_none_or(|booked| due < booked)) else {
            return;
        };
        let mut entries = self.0.lock();
        if let Some(later) = booked.0.replace(due) {
            entries.remove(&(later, id));
        }
        entries.insert((due, id));
    }

    /// For one that was taken and could not be looked at.
    pub fn put_back(&self, id: PartitionId) {
        self.0.lock().insert((Duration::ZERO, id));
    }

    /// The most overdue first.
    pub fn take_due(&self, now: Duration) -> Vec<PartitionId> {
        let mut entries = self.0.lock();
        let next = || entries.first().is_some_and(|it| it.0 <= now).then(|| entries.pop_first())?;
        std::iter::from_fn(next).map(|(_, id)| id).collect()
    }
}
