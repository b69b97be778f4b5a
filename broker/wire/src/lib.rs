//! Kafka messages, framing, error codes and record batches.
