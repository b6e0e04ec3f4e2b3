//! Waits for the next task by a message, which a background tab does not delay as it does a timer.

use std::cell::RefCell;
use std::collections::VecDeque;

use tokio::sync::oneshot;
use wasm_bindgen::prelude::*;
use web_sys::MessageChannel;

/// One serves for all, since making a channel costs far more than a message.
struct Queue {
    channel: MessageChannel,
    on_message: Closure<dyn Fn()>,
    waiting: RefCell<VecDeque<oneshot::Sender<()>>>,
}

thread_local! {
    static QUEUE: Option<Queue> = MessageChannel::new().ok().map(|channel| Queue {
        channel,
        on_message: Closure::new(wake_first),
        waiting: RefCell::default(),
    });
}

fn wake_first() {
    QUEUE.with(|queue| {
        let Some(Queue { channel, waiting, .. }) = queue else { return };
        let first = waiting.borrow_mut().pop_front();
        // A port with a listener would keep Node running.
        if waiting.borrow().is_empty() {
            channel.port1().set_onmessage(None);
        }
        first.map(|first| first.send(()));
    });
}

pub async fn next_task() {
    let (sender, woken) = oneshot::channel();
    QUEUE.with(|queue| {
        let Some(Queue { channel, on_message, waiting }) = queue else { return };
        waiting.borrow_mut().push_back(sender);
        channel.port1().set_onmessage(Some(on_message.as_ref().unchecked_ref()));
        let _ = channel.port2().post_message(&JsValue::NULL);
    });
    let _ = woken.await;
}
