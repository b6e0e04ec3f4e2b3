//! The one error type. Its kind becomes the `name` and `status` of a JavaScript `Error`.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $name:literal, $status:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ErrorKind {
            $($(#[$doc])* $kind,)*
        }

        impl ErrorKind {
            /// The stable name that programs match on.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }

            /// The status that CouchDB gives the same fault.
            pub fn status(self) -> Option<u16> {
                match self {
                    $(Self::$kind => $status,)*
                }
            }
        }
    };
}

kinds! {
    BadRequest = "bad_request", Some(400);
    DocValidation = "doc_validation", Some(400);
    InvalidId = "invalid_id", Some(400);
    InvalidValue = "invalid_value", Some(400);
    QueryParse = "query_parse_error", Some(400);
    InvalidSelector = "invalid_selector", Some(400);
    InvalidOperator = "invalid_operator", Some(400);
    InvalidField = "invalid_field_name", Some(400);
    BadArgument = "bad_arg", Some(400);
    Unauthorized = "unauthorized", Some(401);
    Forbidden = "forbidden", Some(403);
    NotFound = "not_found", Some(404);
    Conflict = "conflict", Some(409);
    MissingId = "missing_id", Some(412);
    MissingStub = "missing_stub", Some(412);
    TooLarge = "too_large", Some(413);

    /// The version of an item that a call needs was rejected or trimmed, or has not arrived.
    VersionUnavailable = "version_unavailable", None;
    /// What a write had read is out of date. The package tries again, or reports a conflict.
    Overtaken = "overtaken", None;
    Erased = "erased", Some(410);

    /// A view's own code failed.
    View = "view_error", None;

    /// A read needs rows that are not in memory. The store's driver loads them, so no app ever sees it.
    Miss = "miss", None;

    Closed = "database_closed", None;
    /// Another tab destroyed the database, or the browser evicted it.
    Deleted = "database_deleted", None;
    Corrupt = "database_corrupt", None;
    WrongKey = "wrong_key", None;
    UnsupportedFormat = "unsupported_format", None;
    StorageUnavailable = "storage_unavailable", None;
    Storage = "storage_error", None;
    QuotaExceeded = "quota_exceeded", None;
    /// Another process kept the file locked for longer than a call waits.
    Locked = "database_locked", None;
    ReadOnly = "read_only", None;

    Unreachable = "unreachable", None;
    Timeout = "timeout", None;
    Cors = "cors_error", None;
    /// The reply was cut short, or came from something other than the database, such as a captive portal.
    BadResponse = "bad_response", None;
    ServerError = "server_error", Some(500);
    RateLimited = "too_many_requests", Some(429);
    /// The server has lost writes that it had confirmed. Sync starts over at once.
    ServerReset = "server_reset", None;
}

impl ErrorKind {
    /// Whether a request failed on its way, or for a reason that the server did not give.
    pub fn is_about_network(self) -> bool {
        matches!(self, Self::Unreachable | Self::Timeout | Self::BadResponse | Self::ServerError)
    }

    #[cold]
    #[inline(never)]
    pub fn because(self, message: impl Into<String>) -> Error {
        Error(Box::new(Details { kind: self, message: message.into() }))
    }
}

/// Boxed, so that the many `Result`s on the happy path stay one word wide.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq)]
struct Details {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.kind().name(), self.message())
    }
}

impl std::error::Error for Error {}
