//! Real broker processes, tested over their sockets. `make test` installs the clients first.

#![cfg(test)]

mod clients;
mod faults;
mod protocol;
mod raw;
mod security;
mod startup;
mod transactor;
