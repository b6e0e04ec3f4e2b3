//! Remembers what one of the app's functions has answered.
//!
//! A step that misses is run again. The app is not asked again, so it cannot tell, and cannot answer differently.

use std::cell::RefCell;

use crate::collections::Map;
use crate::error::Result;

#[derive(Clone, Default)]
pub struct Answers(RefCell<Map<String, bool>>);

impl Answers {
    pub fn get_or_ask(&self, question: String, ask: &dyn Fn() -> Result<bool>) -> Result<bool> {
        if let Some(&answer) = self.0.borrow().get(&question) {
            return Ok(answer);
        }
        ask().inspect(|&answer| _ = self.0.borrow_mut().insert(question, answer))
    }

    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }
}
