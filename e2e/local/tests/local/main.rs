//! Real broker processes, tested over their sockets. `make test` installs the clients first.
