//! A Kafka connection and the clients built on it.
