//! Write and serve Terraform and OpenTofu providers in Rust.
