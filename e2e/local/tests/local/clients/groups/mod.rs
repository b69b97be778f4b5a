//! Real clients as members of consumer groups.

/// Makes a module with one test of `$scenario` for each of the two clients that know both
/// protocols. The scenario gets its test's name, for its topic and its group.
macro_rules! test_both_clients {
    ($scenario:ident) => {
        mod $scenario {
            test_both_clients!($scenario, java, Java);
            test_both_clients!($scenario, librdkafka, Librdkafka);
        }
    };
    ($scenario:ident, $test:ident, $client:ident $(, $protocol:ident)?) => {
        #[tokio::test]
        async fn $test() {
            let name = concat!(stringify!($scenario), "-", stringify!($test));
            super::$scenario(name, super::Client::$client $(, super::Protocol::$protocol)?).await;
        }
    };
}

/// The same, under each protocol.
macro_rules! test_both_protocols {
    ($scenario:ident) => {
        mod $scenario {
            test_both_clients!($scenario, java_classic, Java, Classic);
            test_both_clients!($scenario, java_consumer, Java, Consumer);
            test_both_clients!($scenario, librdkafka_classic, Librdkafka, Classic);
            test_both_clients!($scenario, librdkafka_consumer, Librdkafka, Consumer);
        }
    };
}

mod admin;
mod configs;
mod consumer_protocol;
mod described;
mod every_client;
mod feed;
mod journal;
mod members;
mod migration;
mod rebalancing;
mod static_members;

pub use self::feed::Feed;
pub use self::members::{Members, Protocol};
