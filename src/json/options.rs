//! Reads a call's options, with errors that name the option at fault.

use super::Json;
use crate::collections::Gather;
use crate::error::{Error, ErrorKind, Result};

pub struct Options {
    object: Json,
    fault: ErrorKind,
}

impl Options {
    /// `fault` is the kind of error that a wrong option gives.
    pub fn parse(text: &str, fault: ErrorKind) -> Result<Self> {
        Self::new(Json::parse(text)?, fault)
    }

    pub fn new(object: Json, fault: ErrorKind) -> Result<Self> {
        match object {
            Json::Object(_) => Ok(Self { object, fault }),
            _ => Err(fault.because("The options must be an object.")),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Json> {
        self.object.get(name)
    }

    pub fn wrong(&self, name: &str, expected: &str) -> Error {
        self.fault.because(format!("The option `{name}` must be {expected}."))
    }

    /// The option as `convert` reads it. Null counts as absent.
    pub fn read<'a, T>(
        &'a self,
        name: &str,
        expected: &str,
        convert: fn(&'a Json) -> Option<T>,
    ) -> Result<Option<T>> {
        match self.get(name) {
            None | Some(Json::Null) => Ok(None),
            Some(value) => convert(value).map(Some).ok_or_else(|| self.wrong(name, expected)),
        }
    }

    pub fn boolean(&self, name: &str) -> Result<Option<bool>> {
        self.read(name, "true or false", Json::as_bool)
    }

    /// A boolean that is false unless given.
    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.boolean(name)?.unwrap_or(false))
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        self.read(name, "a whole number, 0 or more", Json::as_u64)
    }

    pub fn count(&self, name: &str) -> Result<Option<usize>> {
        Ok(self.number(name)?.map(|number| number.try_into().unwrap_or(usize::MAX)))
    }

    pub fn string(&self, name: &str) -> Result<Option<&str>> {
        self.read(name, "a string", Json::as_str)
    }

    /// One of a few words, each with its meaning. The first is the default.
    pub fn choice<T: Copy, const N: usize>(&self, name: &str, choices: &[(&str, T); N]) -> Result<T> {
        Ok(choices[self.chosen(name, &choices.map(|choice| choice.0))?].1)
    }

    fn chosen(&self, name: &str, words: &[&str]) -> Result<usize> {
        let position = |value: &Json| words.iter().position(|word| value.as_str() == Some(word));
        self.get(name)
            .map_or(Some(0), position)
            .ok_or_else(|| self.wrong(name, &format!("'{}'", words.join("' or '"))))
    }

    pub fn strings(&self, name: &str) -> Result<Option<Vec<&str>>> {
        self.read(name, "an array of strings", |value| value.as_array()?.iter().map(Json::as_str).gather())
    }
}
