//! What a server's error reply means.
//!
//! The rules are one table, which the package reads too: its consumers, publishers and jobs run without the engine.
//! The first rule that fits decides. A rule fits if the status starts as its `status` does, the `error` is one that
//! it lists, and the `reason` holds one of its phrases. A row of a bulk write has the status `row`.

use crate::error::{Error, ErrorKind};
use crate::items::Refusal;
use crate::json::{Json, Members};

const RULES: &str = include_str!("../../../pkg/src/couch/replies.json");
/// A server may quote the whole request.
const MAX_QUOTED_LETTERS: usize = 300;
const KINDS: [ErrorKind; 7] = [
    ErrorKind::BadRequest,
    ErrorKind::Unauthorized,
    ErrorKind::Forbidden,
    ErrorKind::NotFound,
    ErrorKind::TooLarge,
    ErrorKind::RateLimited,
    ErrorKind::ServerError,
];

thread_local!(static PARSED_RULES: Json = Json::parse(RULES).unwrap_or_default());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// A judgement of a document that was sent.
    Verdict,
    /// The same, unless the server took the sender for anonymous, as it does when a session has run out.
    VerdictIfSignedIn,
    /// The document that was asked for does not exist.
    Absent,
    /// Anything else. It says nothing about a document.
    Fault,
}

/// A failed request, or a failed row of one.
pub struct ErrorReply {
    /// CouchDB's `error` and `reason`. A proxy's error page is not passed on, as it may repeat the request's headers.
    words: Option<Refusal>,
    pub meaning: Meaning,
    pub kind: ErrorKind,
}

fn words(members: &Members) -> Option<Refusal> {
    let text = |name| members.string(name).or(members.get(name).map(Into::into));
    Some(Refusal {
        error: text("error")?.into_owned(),
        reason: text("reason").unwrap_or_default().into_owned(),
    })
}

fn member<'a>(rule: &'a Json, name: &str) -> &'a str {
    rule.get(name).and_then(Json::as_str).unwrap_or_default()
}

fn fits(rule: &Json, status: &str, words: Option<&Refusal>) -> bool {
    let lists = |name, test: &dyn Fn(&Refusal, &str) -> bool| {
        rule.get(name).and_then(Json::as_array).is_none_or(|list| {
            list.iter().filter_map(Json::as_str).any(|entry| words.is_some_and(|words| test(words, entry)))
        })
    };
    status.starts_with(member(rule, "status"))
        && lists("error", &|words, error| words.error == error)
        && lists("reason", &|words, phrase| words.reason.contains(phrase))
}

impl ErrorReply {
    pub fn of_reply(status: u16, body: &str) -> Self {
        Self::new(&status.to_string(), Members::parse(body).ok().as_ref().and_then(words))
    }

    /// `None` if the row reports no error.
    pub fn of_row(row: &Members) -> Option<Self> {
        Some(Self::new("row", Some(words(row)?)))
    }

    fn new(status: &str, words: Option<Refusal>) -> Self {
        PARSED_RULES.with(|rules| {
            let rules = rules.as_array().unwrap_or_default();
            let rule = rules.iter().find(|rule| fits(rule, status, words.as_ref())).unwrap_or(&Json::Null);
            let meaning = match member(rule, "means") {
                "verdict" => Meaning::Verdict,
                "verdict_if_signed_in" => Meaning::VerdictIfSignedIn,
                "absent" => Meaning::Absent,
                _ => Meaning::Fault,
            };
            let kind = KINDS.into_iter().find(|kind| kind.name() == member(rule, "name"));
            Self { words, meaning, kind: kind.unwrap_or(ErrorKind::BadResponse) }
        })
    }

    pub fn is(&self, error: &str) -> bool {
        self.words.as_ref().is_some_and(|words| words.error == error)
    }

    /// The server's words in brackets, after a space.
    pub fn quote(&self) -> String {
        let Some(Refusal { error, reason }) = &self.words else { return String::new() };
        format!(" ({})", format!("{error}: {reason}").chars().take(MAX_QUOTED_LETTERS).collect::<String>())
    }

    pub fn to_error(&self, status: u16) -> Error {
        self.kind.because(format!("The server answered with status {status}{}.", self.quote()))
    }

    /// For a verdict. Only a gateway's 413 comes without words.
    pub fn into_refusal(self) -> Refusal {
        self.words.unwrap_or_else(|| Refusal {
            error: self.kind.name().to_owned(),
            reason: "The request is too large for the server.".to_owned(),
        })
    }
}
