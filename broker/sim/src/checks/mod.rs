//! What must hold, during a run and at its end.

mod audit;
mod groups;
mod ledger;
#[cfg(test)]
mod tests;
mod transactions;

pub use self::audit::{
    audit_replicas, until_damage_is_undone, until_isrs_are_whole, until_no_strays,
    until_voters_are_whole,
};
pub use self::groups::{GroupHistory, Moment};
pub use self::ledger::Ledger;
pub use self::transactions::{Accounts, Contents, Outcome, Write};
