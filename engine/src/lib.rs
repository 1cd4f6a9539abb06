//! An embeddable engine that plans and applies Terraform configurations.
