//! Tells other connections to a database of each commit. Safety never depends on it, only freshness and fairness.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use js_sys::{ArrayBuffer, Date, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::{BroadcastChannel, MessageEvent};

use super::host::sleep;
use crate::collections::Gather;
use crate::store::Listener;

/// A connection that has lost this many races in a row asks the others to let it through.
const RACES_BEFORE_ASKING: u32 = 2;
const LONGEST_PAUSE: f64 = 2000.0;

thread_local! {
    /// Connections in this very page are told at once, since a message would come after their next read.
    static NEIGHBOURS: RefCell<Vec<Weak<Tabs>>> = RefCell::default();
}

pub struct Tabs {
    name: String,
    channel: BroadcastChannel,
    _on_message: Closure<dyn Fn(MessageEvent)>,
    listener: RefCell<Option<Listener>>,
    /// Set by news that came before there was a listener.
    missed: Cell<bool>,
    /// Until when another connection has asked this one not to commit.
    paused_until: Cell<f64>,
    last_attempt: Cell<f64>,
    /// Whether the app has destroyed the database. The browser evicting it is another matter.
    is_destroyed: Cell<bool>,
    /// Whether another connection has been heard from. Until then commits go untold, which is quicker.
    has_company: Cell<bool>,
}

impl Tabs {
    pub fn join(name: &str) -> Result<Rc<Self>, JsValue> {
        let channel = BroadcastChannel::new(name)?;
        let tabs = Rc::new_cyclic(|tabs: &Weak<Self>| {
            let tabs = tabs.clone();
            let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| {
                if let Some(tabs) = tabs.upgrade() {
                    tabs.receive(&event.data());
                }
            });
            channel.set_onmessage(Some(on_message.as_ref().unchecked_ref()));
            let (listener, missed, paused_until, last_attempt, is_destroyed, has_company) =
                Default::default();
            Self {
                name: name.to_owned(),
                channel,
                _on_message: on_message,
                listener,
                missed,
                paused_until,
                last_attempt,
                is_destroyed,
                has_company,
            }
        });
        NEIGHBOURS.with_borrow_mut(|neighbours| {
            neighbours.retain(|other| other.strong_count() > 0);
            neighbours.push(Rc::downgrade(&tabs));
        });
        tabs.post(JsValue::NULL);
        Ok(tabs)
    }

    pub fn listen(&self, listener: Listener) {
        self.listener.replace(Some(listener));
        if self.missed.take() {
            self.changed(false);
        }
    }

    pub fn is_destroyed(&self) -> bool {
        self.is_destroyed.get()
    }

    pub fn has_company(&self) -> bool {
        self.has_company.get()
    }

    fn post(&self, message: JsValue) {
        let _ = self.channel.post_message(&message);
    }

    /// Null greets. A number asks for a pause of that many milliseconds. A boolean reports a commit, or if true
    /// a destruction. Bytes are the summary of a flush.
    fn receive(&self, message: &JsValue) {
        // The answer makes this one known, and stands for the commits that went untold.
        if !self.has_company.replace(true) || message.is_null() {
            self.post(JsValue::FALSE);
        }
        self.paused_until.set(message.as_f64().map_or(0.0, |pause| Date::now() + pause.min(LONGEST_PAUSE)));
        if let Some(is_destroyed) = message.as_bool() {
            self.changed(is_destroyed);
        } else if let Some(listener) =
            self.listener.borrow().as_ref().filter(|_| ArrayBuffer::is_view(message))
        {
            listener(Some(message.unchecked_ref::<Uint8Array>().to_vec().into()));
        }
    }

    /// Takes note of another connection's commit, or of the database's end.
    pub fn changed(&self, is_destroyed: bool) {
        self.is_destroyed.set(self.is_destroyed.get() || is_destroyed);
        match &*self.listener.borrow() {
            Some(listener) => listener(None),
            None => self.missed.set(true),
        }
    }

    /// Tells of a commit, or that the database is about to be destroyed.
    pub fn announce(&self, is_destroyed: bool) {
        self.tell(&is_destroyed.into());
    }

    /// Goes before the announcement of its commit.
    pub fn share_summary(&self, summary: &[u8]) {
        self.tell(&Uint8Array::from(summary));
    }

    fn tell(&self, message: &JsValue) {
        if self.has_company.get() || message.as_bool() == Some(true) {
            self.post(message.clone());
        }
        let neighbours = NEIGHBOURS
            .with_borrow(|neighbours| neighbours.iter().filter_map(Weak::upgrade).gather::<Vec<_>>());
        neighbours
            .iter()
            .filter(|other| other.name == self.name && !std::ptr::eq(&***other, self))
            .for_each(|other| other.receive(message));
    }

    /// Without this, a tab that commits quickly and often would starve one with a long transaction.
    pub async fn take_turn(&self, races_lost: u32) {
        let took = Date::now() - self.last_attempt.replace(Date::now());
        if races_lost >= RACES_BEFORE_ASKING {
            self.post((took.clamp(0.0, LONGEST_PAUSE) * 3.0 + 20.0).into());
            return;
        }
        // The upper bound guards against a clock that was set back.
        while (0.0..=LONGEST_PAUSE).contains(&(self.paused_until.get() - Date::now())) {
            sleep(2).await;
        }
    }

    pub fn leave(&self) {
        self.channel.set_onmessage(None);
        self.channel.close();
        self.listener.take();
    }
}

impl Drop for Tabs {
    fn drop(&mut self) {
        self.leave();
    }
}
