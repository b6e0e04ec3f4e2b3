//! Collects an iterator with one plain loop.
//!
//! Each instance of the standard `collect` has its own size hints, a separate first step, and often a second copy of
//! the iterator's body.

use std::hash::Hash;
use std::ops::ControlFlow::{self, Break, Continue};

use super::{Map, Set};

pub trait Gather: Iterator + Sized {
    /// Gives what `collect` gives.
    fn gather<C: Container<Self::Item>>(self) -> C {
        let mut container = C::empty();
        for value in self {
            if container.add(value).is_break() {
                break;
            }
        }
        container
    }
}

impl<I: Iterator> Gather for I {}

pub trait Container<T> {
    fn empty() -> Self;

    fn add(&mut self, value: T) -> ControlFlow<()>;
}

macro_rules! containers {
    ($([$($generics:tt)*] $container:ty, $value:ty, $add:expr;)*) => {$(
        impl<$($generics)*> Container<$value> for $container {
            fn empty() -> Self {
                Self::default()
            }

            fn add(&mut self, value: $value) -> ControlFlow<()> {
                let add: fn(&mut Self, $value) = $add;
                add(self, value);
                Continue(())
            }
        }
    )*};
}

containers! {
    [T] Vec<T>, T, Vec::push;
    [] String, char, String::push;
    ['a] String, &'a str, String::push_str;
    [T: Hash + Eq] Set<T>, T, |set, member| _ = set.insert(member);
    [K: Hash + Eq, V] Map<K, V>, (K, V), |map, (key, value)| _ = map.insert(key, value);
}

impl<T, C: Container<T>> Container<Option<T>> for Option<C> {
    fn empty() -> Self {
        Some(C::empty())
    }

    fn add(&mut self, value: Option<T>) -> ControlFlow<()> {
        if let (Some(container), Some(value)) = (&mut *self, value) {
            return container.add(value);
        }
        *self = None;
        Break(())
    }
}

impl<T, C: Container<T>, E> Container<Result<T, E>> for Result<C, E> {
    fn empty() -> Self {
        Ok(C::empty())
    }

    fn add(&mut self, value: Result<T, E>) -> ControlFlow<()> {
        match (&mut *self, value) {
            (Ok(container), Ok(value)) => return container.add(value),
            (_, Err(error)) => *self = Err(error),
            (Err(_), Ok(_)) => {}
        }
        Break(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stops_at_the_first_failure() {
        let mut results = [Ok(1), Err("first"), Err("second")].into_iter();
        assert_eq!(results.by_ref().gather::<Result<Vec<_>, _>>(), Err("first"));
        assert_eq!(results.next(), Some(Err("second")));

        let mut letters = [Some('a'), None, Some('b')].into_iter();
        assert_eq!(letters.clone().take(1).gather::<Option<String>>().as_deref(), Some("a"));
        assert_eq!(letters.by_ref().gather::<Option<String>>(), None);
        assert_eq!(letters.next(), Some(Some('b')));
    }
}
