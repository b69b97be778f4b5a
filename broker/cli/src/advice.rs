//! What to do about an error.

use klamm_client::Error;
use klamm_wire::ErrorCode;

pub fn for_error(error: &anyhow::Error) -> Option<&'static str> {
    let error = error.downcast_ref::<Error>()?;
    if error.is_unreachable() {
        return Some(
            "check --bootstrap-server, and that the addresses which the brokers advertise can be \
             reached from here; `klamm dev` starts a local cluster",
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
            "the replication factor can be at most the number of live brokers"
        }
        ErrorCode::MESSAGE_TOO_LARGE => {
            "raise the limit with `klamm topics alter NAME --config max.message.bytes=BYTES`"
        }
        ErrorCode::NOT_ENOUGH_REPLICAS | ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND => {
            "`klamm topics describe NAME` shows the replicas in sync; there must be min.insync.replicas of them"
        }
        ErrorCode::FENCED_INSTANCE_ID => "give each member its own --instance-id",
        ErrorCode::INVALID_SESSION_TIMEOUT => "change --session-timeout-ms",
        _ => return None,
    })
}
