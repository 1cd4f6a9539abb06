//! Terraform's types, values, schemas and diagnostics.
