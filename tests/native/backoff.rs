//! A live sync counts its failures and waits as its policy says, on the virtual clock. `tests/node/retry.test.js`
//! holds the package's policy to the same figures.

use std::cell::RefCell;
use std::rc::Rc;

use futures_lite::future::or;
use serde_json::json;
use settee::error::{ErrorKind, Result};
use settee::host::{Host, LocalFuture};
use settee::sync::transport::{Remote, Transport};
use settee::sync::{Endpoint, Replicator, SyncOptions};

use crate::support::World;
use crate::support::client::retry_policy;
use crate::support::device::{Device, options};

/// Notes when it is tried.
struct DeadServer(Rc<dyn Host>, RefCell<Vec<u64>>);

impl Remote for DeadServer {
    fn connect(&self, _: bool) -> LocalFuture<'_, Result<Rc<dyn Transport>>> {
        self.1.borrow_mut().push(self.0.now());
        Box::pin(async { Err(ErrorKind::Unreachable.because("down")) })
    }
}

/// The waits in ten minutes of failure, and whether waking then brings an attempt at once.
async fn waits(world: &World) -> (Vec<u64>, bool) {
    let server = Rc::new(DeadServer(world.host(0), RefCell::default()));
    let settings = SyncOptions::parse(&options(&json!({}))).unwrap();
    let replicator = Replicator::new(
        Device::new(world, &json!({})).await.database,
        Endpoint::Remote(server.clone()),
        settings,
        retry_policy(world.host(0)),
    )
    .unwrap();
    let watch = async {
        world.sleep(600_000).await;
        let attempts = server.1.take();
        replicator.wake();
        world.sleep(1).await;
        (attempts.windows(2).map(|pair| pair[1] - pair[0]).collect(), server.1.take().len() == 1)
    };
    or(watch, async { panic!("{}", replicator.run_live().await) }).await
}

#[test]
fn waits_double_up_to_half_a_minute_differ_between_clients_and_end_on_waking() {
    World::run(0, async |world| {
        let ((one, woke), (other, _)) = (waits(&world).await, waits(&world).await);
        for (index, wait) in one.iter().enumerate() {
            let longest = (500 << index.min(10)).min(30_000);
            assert!((longest / 2..longest).contains(wait), "{one:?}");
        }
        assert!(one.len() > 20 && woke);
        assert!(one.iter().zip(&other).filter(|(one, other)| one == other).count() < 3);
    });
}
