//! Fails a test on the tasks, threads, sockets and processes that it leaves behind.
