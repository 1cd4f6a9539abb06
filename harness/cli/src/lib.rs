//! The tfacc command: acceptance tests and leak detection for any provider binary.
