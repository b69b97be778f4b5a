//! The broker's shell: listeners, handlers, Raft, fetchers and timers.
