//! Acceptance tests and leak detection for Terraform and OpenTofu providers.
