//! The Terraform plugin protocol, versions 5 and 6, as host and as plugin.
