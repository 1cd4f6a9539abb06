//! The Terraform language: syntax, evaluation and built-in functions.
