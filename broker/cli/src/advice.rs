//! What to do about an error.

use klamm_client::{ConnectionError, Error};
use klamm_wire::ErrorCode;

pub const STOP_THE_MEMBERS: &str = "stop the group's consumers first; `klamm groups describe GROUP` \
    shows them. A static member stays until its session ends, or until `klamm groups remove-member \
    GROUP --instance-id ID`";

/// A failure that a command finds by itself.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct Advised {
    pub problem: String,
    pub hint: &'static str,
}

pub fn for_error(error: &anyhow::Error) -> Option<&'static str> {
    if let Some(advised) = error.downcast_ref::<Advised>() {
        return Some(advised.hint);
    }
    let error = error.downcast_ref::<Error>()?;
    if error.is_unreachable() {
        return Some(
            "check --bootstrap-server, and that the addresses which the brokers advertise can be \
             reached from here; a listener with TLS or SASL needs --command-config FILE; \
             `klamm dev` starts a local cluster",
        );
    }
    if let Error::Connection {
        cause: ConnectionError::Tls(_) | ConnectionError::Login(_) | ConnectionError::Frame(_),
        ..
    } = error.cause()
    {
        return Some(
            "check security.protocol, and the ssl.* and sasl.* settings, in --command-config FILE",
        );
    }
    if matches!(error.cause(), Error::NoSuchTopic(_)) {
        return Some(
            "`klamm topics list` shows the topics, and `klamm topics create NAME` adds one",
        );
    }
    Some(match error.code()? {
        ErrorCode::TOPIC_ALREADY_EXISTS => {
            "change it with `klamm topics alter`, or pass --if-not-exists"
        }
        ErrorCode::INVALID_TOPIC_EXCEPTION => {
            "a topic's name has 1 to 249 letters, digits, `.`, `_` and `-`, and internal topics are read-only"
        }
        ErrorCode::INVALID_REPLICATION_FACTOR => {
            "the replication factor can be at most the number of live brokers that are not draining"
        }
        ErrorCode::INVALID_REPLICA_ASSIGNMENT => {
            "`klamm cluster` shows the brokers; one that is draining needs --undrain ID"
        }
        ErrorCode::MESSAGE_TOO_LARGE => {
            "raise the limit with `klamm topics alter NAME --config max.message.bytes=BYTES`"
        }
        ErrorCode::NOT_ENOUGH_REPLICAS | ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND => {
            "`klamm topics describe NAME` shows the replicas in sync; there must be min.insync.replicas of them"
        }
        ErrorCode::NON_EMPTY_GROUP | ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC => STOP_THE_MEMBERS,
        ErrorCode::INVALID_CONFIG => {
            "`klamm configs describe --all` lists the settings of a topic, a broker or a group"
        }
        ErrorCode::TOPIC_AUTHORIZATION_FAILED
        | ErrorCode::GROUP_AUTHORIZATION_FAILED
        | ErrorCode::CLUSTER_AUTHORIZATION_FAILED
        | ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED => {
            "the broker's log names the principal and the right that it lacks; `klamm acls add` grants one"
        }
        ErrorCode::FENCED_INSTANCE_ID => "give each member its own --instance-id",
        ErrorCode::INVALID_SESSION_TIMEOUT => "change --session-timeout-ms",
        _ => return None,
    })
}
