//! Progress, as a hook sees it.

/// Work on one resource instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// Reading a managed object.
    Refresh,
    /// Planning its change.
    Plan,
    /// Creating it.
    Create,
    /// Changing it in place.
    Update,
    /// Destroying it.
    Delete,
    /// Importing it.
    Import,
    /// Running one of its provisioners.
    Provision,
    /// Reading a data source.
    Read,
    /// Opening an ephemeral resource.
    Open,
    /// Renewing it.
    Renew,
    /// Closing it.
    Close,
    /// Running an action.
    Invoke,
    /// Listing existing objects.
    List,
}

/// What a hook is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Work has begun.
    #[non_exhaustive]
    Started {
        /// The resource instance.
        address: &'a str,
        /// The work.
        activity: Activity,
    },
    /// Work has ended.
    #[non_exhaustive]
    Finished {
        /// The resource instance.
        address: &'a str,
        /// The work.
        activity: Activity,
        /// Whether it ended with an error.
        failed: bool,
    },
    /// A provisioner has printed a line.
    #[non_exhaustive]
    Output {
        /// The resource instance.
        address: &'a str,
        /// The provisioner's type, such as `local-exec`.
        provisioner: &'a str,
        /// The text, without its line end.
        line: &'a str,
    },
    /// An action has said how far it has got.
    #[non_exhaustive]
    Progress {
        /// The instance of the action.
        address: &'a str,
        /// The text.
        message: &'a str,
    },
}

pub(crate) type Hook = std::sync::Arc<dyn Fn(Event<'_>) + Send + Sync>;
