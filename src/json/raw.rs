//! Splits JSON text one level deep. The parts are checked but stay text, however deep they nest.

use std::borrow::Cow;

use super::{ObjectWriter, Parsed, Parser};
use crate::error::Result;

/// The elements of an array.
pub fn elements(text: &str) -> Result<Vec<&str>> {
    Ok(Parser::run(text, |parser| parser.list(Parser::raw))?)
}

/// The elements of an array of objects, split in the same pass.
pub fn objects(text: &str) -> Result<Vec<Members<'_>>> {
    Ok(Parser::run(text, |parser| parser.list(Members::read))?)
}

/// The string that `text` spells, if it spells one.
pub fn string(text: &str) -> Option<Cow<'_, str>> {
    let inside = text.strip_prefix('"')?.strip_suffix('"')?;
    if inside.contains('\\') { Parser::run(text, Parser::string).ok() } else { Some(inside.into()) }
}

/// The members of an object, in order: each name with the text of its value.
#[derive(Default)]
pub struct Members<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Members<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Ok(Parser::run(text, Self::read)?)
    }

    pub fn read(parser: &mut Parser<'a>) -> Parsed<Self> {
        let mut members = Vec::with_capacity(16);
        parser.object(&mut |parser, name| parser.raw().map(|value| members.push((name, value))))?;
        Ok(Self(members))
    }

    /// Splits an object, but has `read` take the value of one member, so that a long one is passed over only once.
    /// That member is left out, unless it is null.
    pub fn read_with<T>(
        parser: &mut Parser<'a>,
        inner: &str,
        read: fn(&mut Parser<'a>) -> Parsed<T>,
    ) -> Parsed<(Self, Option<T>)> {
        let (mut members, mut value) = (Vec::new(), None);
        parser.object(&mut |parser, name| {
            if name == inner && parser.peek() != Some(b'n') {
                value = Some(read(parser)?);
            } else {
                members.push((name, parser.raw()?));
            }
            Ok(())
        })?;
        Ok((Self(members), value))
    }

    /// Of members with one name, the last counts.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().rev().find(|member| member.0 == name).map(|member| member.1)
    }

    pub fn string(&self, name: &str) -> Option<Cow<'a, str>> {
        string(self.get(name)?)
    }

    /// Starts an object with all the members but these.
    pub fn without(&self, names: &[&str]) -> ObjectWriter {
        let mut out = ObjectWriter::default();
        for (name, value) in self.0.iter().filter(|member| !names.contains(&&*member.0)) {
            out.raw(name, value);
        }
        out
    }
}
