//! Who may do what, and how fast: ACLs, passwords and quotas.

mod acls;
mod quotas;

pub use self::acls::{Acls, Requester};
pub use self::quotas::{Direction, Quota, Quotas};
