//! Tests of real broker processes with real clients.
