//! What the caller of one request may do.

use std::net::IpAddr;
use std::sync::Arc;

use klamm_metadata::Image;
use klamm_metadata::access::Requester;
use klamm_wire::acl::{CLUSTER_NAME, Operation, Permission, ResourceType};
use klamm_wire::{ApiKey, ErrorCode, TopicId};
use tracing::info;

use super::Principal;
use super::rights::{NODE, Needs, Right};
use crate::broker::Broker;
use crate::config::Authorizer;
use crate::network::ConnectionInfo;

pub(crate) struct Access {
    pub principal: Principal,
    needs: &'static Needs,
    is_on_a_listener_of_nodes: bool,
    /// `None` for a super user, and where there is no authorizer.
    judge: Option<Judge>,
}

struct Judge {
    broker: Arc<Broker>,
    api: ApiKey,
    address: IpAddr,
    image: Arc<Image>,
    /// Until then the ACLs may be old or missing, and only super users pass.
    has_caught_up: bool,
}

impl Access {
    pub fn new(
        broker: &Arc<Broker>,
        connection: &ConnectionInfo,
        principal: Principal,
        (api, needs): (ApiKey, &'static Needs),
    ) -> Self {
        let authorizer = broker.config.security.authorizer.as_ref();
        let judge =
            authorizer.filter(|it| !it.super_users.contains(principal.as_str())).map(|_| Judge {
                has_caught_up: broker.lifecycle.is_serving(),
                image: broker.image(),
                broker: broker.clone(),
                address: connection.peer.ip(),
                api,
            });
        Self { principal, needs, is_on_a_listener_of_nodes: connection.door.is_for_nodes, judge }
    }

    pub fn is_restricted(&self) -> bool {
        self.judge.is_some()
    }

    /// Whether the caller has what this API needs on the resource. A refusal is logged.
    pub fn check(&self, kind: ResourceType, name: &str) -> Result<(), ErrorCode> {
        if self.allows(kind, name) {
            return Ok(());
        }
        self.report(self.right_on(kind), name);
        Err(match kind {
            ResourceType::Topic => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
            ResourceType::Group => ErrorCode::GROUP_AUTHORIZATION_FAILED,
            ResourceType::TransactionalId => ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
            _ => ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
        })
    }

    pub fn check_cluster(&self) -> Result<(), ErrorCode> {
        self.check(ResourceType::Cluster, CLUSTER_NAME)
    }

    /// An id that is not known yet is refused here, since it may be by the time it is used.
    pub fn check_topic_id(&self, id: TopicId) -> Result<(), ErrorCode> {
        let Some(judge) = &self.judge else { return Ok(()) };
        let topic = judge.image.topic(id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?;
        self.check(ResourceType::Topic, &topic.name)
    }

    pub fn check_node(&self) -> Result<(), ErrorCode> {
        if self.is_node() {
            return Ok(());
        }
        self.report(Some(NODE), CLUSTER_NAME);
        Err(ErrorCode::CLUSTER_AUTHORIZATION_FAILED)
    }

    pub fn is_node(&self) -> bool {
        self.is_on_a_listener_of_nodes && self.has_on_cluster(NODE.0)
    }

    /// As [`Self::check`], for what is left out of a listing without a word.
    pub fn allows(&self, kind: ResourceType, name: &str) -> bool {
        self.right_on(kind).is_some_and(|right| self.holds(right, name))
    }

    /// For the rights that the API needs only sometimes.
    pub fn has(&self, right: Right, name: &str) -> bool {
        let Needs { always, sometimes } = self.needs;
        let is_listed = always.contains(&right) || sometimes.contains(&right);
        debug_assert!(is_listed, "{right:?} is missing from the table of rights");
        is_listed && self.holds(right, name)
    }

    pub fn has_on_cluster(&self, operation: Operation) -> bool {
        self.has((operation, ResourceType::Cluster), CLUSTER_NAME)
    }

    pub fn has_on_some(&self, right @ (operation, kind): Right) -> bool {
        // No literal ACL is about the empty name, so it stands for any resource that has none.
        self.has(right, "")
            || self.judge.as_ref().is_some_and(|judge| {
                judge.has_caught_up
                    && judge.image.acls().allows_some(self.requester(judge), operation, kind)
            })
    }

    /// Narrows a response's list of the operations that the caller may perform, if it has one.
    pub fn narrow(&self, operations: &mut i32, kind: ResourceType, name: &str) {
        if self.is_restricted() && *operations != i32::MIN {
            let held = kind.operations().iter().filter(|&&it| self.holds((it, kind), name));
            *operations = held.map(|it| it.bit()).sum();
        }
    }

    pub fn topic_name(&self, id: TopicId) -> Option<&str> {
        Some(&self.judge.as_ref()?.image.topic(id)?.name)
    }

    /// Empty if the caller is not restricted.
    pub fn topic_names(&self) -> impl Iterator<Item = &str> {
        self.judge.iter().flat_map(|judge| judge.image.topics()).map(|topic| topic.name.as_str())
    }

    fn right_on(&self, kind: ResourceType) -> Option<Right> {
        let right = self.needs.always.iter().copied().find(|(_, it)| *it == kind);
        debug_assert!(right.is_some(), "{kind} is missing from the table of rights");
        right
    }

    fn requester(&self, judge: &Judge) -> Requester<'_> {
        Requester { principal: self.principal.as_str(), address: judge.address }
    }

    fn holds(&self, right: Right, name: &str) -> bool {
        self.judge.as_ref().is_none_or(|judge| {
            let authorizer = judge.broker.config.security.authorizer.as_ref();
            judge.has_caught_up
                && authorizer
                    .is_some_and(|it| it.allows(&judge.image, self.requester(judge), right, name))
        })
    }

    fn report(&self, right: Option<Right>, name: &str) {
        if let (Some(judge), Some((operation, kind))) = (&self.judge, right)
            && judge.broker.complaints.has_room()
        {
            let (principal, Judge { address, api, .. }) = (self.principal.as_str(), judge);
            let hint = if right == Some(NODE) { "; a node has to be in super.users" } else { "" };
            let name = &name[..name.floor_char_boundary(256)];
            info!(
                "{principal:?} from {address} lacks {operation} on {kind} {name:?} for {api}{hint}"
            );
        }
    }
}

impl Authorizer {
    fn allows(&self, image: &Image, who: Requester, (operation, kind): Right, name: &str) -> bool {
        let verdict = image.acls().judge(who, operation, (kind, name));
        verdict.map_or(self.allows_everyone_without_acls, |it| it == Permission::Allow)
    }
}

/// For a group's member, between its requests.
pub(crate) fn may_describe(broker: &Broker, image: &Image, who: Requester, topic: &str) -> bool {
    broker.config.security.authorizer.as_ref().is_none_or(|authorizer| {
        authorizer.super_users.contains(who.principal)
            || authorizer.allows(image, who, (Operation::Describe, ResourceType::Topic), topic)
    })
}
