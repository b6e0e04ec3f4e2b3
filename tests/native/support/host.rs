//! One thread, one seed and one virtual clock, so that a run repeats exactly.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::rc::Rc;
use std::task::{Poll, Waker};

use futures_executor::{LocalPool, LocalSpawner};
use futures_task::LocalSpawn;
use settee::host::{Host, LocalFuture};

#[derive(Default)]
struct Clock {
    now: Cell<u64>,
    sleepers: RefCell<Vec<(u64, Waker)>>,
}

#[derive(Clone)]
pub struct World {
    pub random: Rc<RefCell<fastrand::Rng>>,
    clock: Rc<Clock>,
    spawner: LocalSpawner,
}

impl World {
    /// Runs a test to its end. The clock jumps ahead whenever every task is asleep.
    pub fn run(seed: u64, test: impl AsyncFnOnce(World) + 'static) {
        let mut pool = LocalPool::new();
        let world = Self {
            random: Rc::new(RefCell::new(fastrand::Rng::with_seed(seed))),
            clock: Rc::default(),
            spawner: pool.spawner(),
        };
        let (done, clock) = (Rc::new(Cell::new(false)), world.clock.clone());
        let (finished, inner) = (done.clone(), world.clone());
        world.host(0).spawn(Box::pin(async move {
            test(inner).await;
            finished.set(true);
        }));
        loop {
            pool.run_until_stalled();
            if done.get() {
                return;
            }
            let next = clock
                .sleepers
                .borrow()
                .iter()
                .map(|sleeper| sleeper.0)
                .min()
                .expect("the test is deadlocked");
            clock.now.set(next.max(clock.now.get()));
            clock
                .sleepers
                .borrow_mut()
                .extract_if(.., |sleeper| sleeper.0 <= next)
                .for_each(|sleeper| sleeper.1.wake());
        }
    }

    /// A device whose clock is wrong by `skew` milliseconds.
    pub fn host(&self, skew: i64) -> Rc<TestHost> {
        Rc::new(TestHost { world: self.clone(), skew })
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.host(0).spawn(Box::pin(task));
    }

    pub fn below(&self, limit: usize) -> usize {
        self.random.borrow_mut().usize(..limit)
    }

    pub fn percent(&self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<'a, T>(&self, values: &'a [T]) -> &'a T {
        &values[self.below(values.len())]
    }

    pub fn sleep(&self, milliseconds: u32) -> LocalFuture<'static, ()> {
        let (clock, mut is_waiting) = (self.clock.clone(), false);
        let until = clock.now.get() + u64::from(milliseconds);
        Box::pin(std::future::poll_fn(move |context| {
            if std::mem::replace(&mut is_waiting, true) && clock.now.get() >= until {
                return Poll::Ready(());
            }
            clock.sleepers.borrow_mut().push((until, context.waker().clone()));
            Poll::Pending
        }))
    }
}

pub struct TestHost {
    world: World,
    skew: i64,
}

impl Host for TestHost {
    fn now(&self) -> u64 {
        (1_800_000_000_000 + self.world.clock.now.get()).saturating_add_signed(self.skew)
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.world.random.borrow_mut().fill(bytes);
    }

    fn sleep(&self, milliseconds: u32) -> LocalFuture<'static, ()> {
        self.world.sleep(milliseconds)
    }

    fn spawn(&self, task: LocalFuture<'static, ()>) {
        // It fails only while the pool is being dropped.
        let _ = self.world.spawner.spawn_local_obj(task.into());
    }

    /// Not the Unicode order, which only a JavaScript runtime supplies.
    fn collate(&self, left: &str, right: &str) -> Ordering {
        left.cmp(right)
    }
}
