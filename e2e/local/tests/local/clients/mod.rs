//! Real Kafka clients, each run as a small program.

/// Makes a module with one test of `$scenario` for each client.
macro_rules! test_each {
    ($scenario:ident) => {
        mod $scenario {
            test_each!($scenario, java, Java);
            test_each!($scenario, librdkafka, Librdkafka);
            test_each!($scenario, kcat, Kcat);
            test_each!($scenario, kafka_python, KafkaPython);
            test_each!($scenario, aiokafka, Aiokafka);
        }
    };
    ($scenario:ident, $test:ident, $client:ident) => {
        #[tokio::test]
        async fn $test() {
            super::$scenario(super::Client::$client).await;
        }
    };
}

mod admin;
mod compacted;
pub mod driver;
pub mod groups;
pub mod installed;
pub mod record;
mod records;
mod transactions;
