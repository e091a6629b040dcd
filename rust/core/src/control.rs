//! How many threads long work may use, and how its caller stops it.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::sync::{LockResult, Mutex, PoisonError, TryLockResult};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::{Error, ErrorKind, Result, memory};

/// Polling takes Python's lock, so it is rare; this still feels immediate.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// About a tenth of a millisecond.
const LOCK_ATTEMPTS: usize = 4000;

type Poll<'a> = &'a (dyn Fn() -> bool + Sync);

/// In nanoseconds, for `spreadable_time`.
static SPREADABLE: AtomicI64 = AtomicI64::new(0);

/// How much of this process's time so far enough cores would have saved, if it ran on one thread:
/// that of all tasks but the longest of each step, less what they did under a lock.
pub fn spreadable_time() -> Duration {
    Duration::from_nanos(SPREADABLE.load(Relaxed).max(0) as u64)
}

/// Runs work that keeps other threads waiting.
pub(crate) fn exclusively<T>(work: impl FnOnce() -> T) -> T {
    let (result, time) = timed(work);
    SPREADABLE.fetch_sub(time, Relaxed);
    result
}

/// Takes a lock that is seldom held for long. To sleep and be woken would take longer than to wait.
pub(crate) fn patiently<G>(
    try_lock: impl Fn() -> TryLockResult<G>,
    lock: impl FnOnce() -> LockResult<G>,
) -> G {
    for _ in 0..LOCK_ATTEMPTS {
        match try_lock() {
            Ok(guard) => return guard,
            Err(_) => std::hint::spin_loop(),
        }
    }
    lock().unwrap_or_else(PoisonError::into_inner)
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, i64) {
    let start = Instant::now();
    (work(), start.elapsed().as_nanos() as i64)
}

pub struct Control<'a> {
    jobs: usize,
    poll: Option<(Poll<'a>, ThreadId, Mutex<Instant>)>,
    stopped: AtomicBool,
}

impl<'a> Control<'a> {
    /// `None` means every usable core.
    pub fn new(jobs: Option<usize>) -> Self {
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        Self { jobs: jobs.unwrap_or_else(cores).max(1), poll: None, stopped: false.into() }
    }

    /// `should_stop` is asked now and then, on the calling thread only.
    pub fn polling(mut self, should_stop: Poll<'a>) -> Self {
        self.poll = Some((should_stop, thread::current().id(), Mutex::new(Instant::now())));
        self
    }

    pub fn jobs(&self) -> usize {
        self.jobs
    }

    /// Fails once the caller has asked to stop. Reads a clock: call it per task, not per type.
    pub fn check(&self) -> Result<()> {
        if let Some((should_stop, owner, last)) = &self.poll
            && *owner == thread::current().id()
            && let Ok(mut last) = last.lock()
            && last.elapsed() >= POLL_INTERVAL
        {
            self.stopped.fetch_or(should_stop(), Relaxed);
            *last = Instant::now();
        }
        if self.stopped.load(Relaxed) {
            return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
        }
        Ok(())
    }

    /// Runs `here` on this thread, and `aside` at the same time if it `is_worth` a second.
    pub fn both<A, B: Send>(
        &self,
        is_worth: bool,
        here: impl FnOnce() -> A,
        aside: impl Fn() -> B + Sync,
    ) -> (A, B) {
        if !is_worth {
            return (here(), aside());
        }
        let aside = || timed(&aside);
        let ((one, time), (other, other_time)) = thread::scope(|scope| {
            let thread = (self.jobs > 1).then(|| spawn(scope, aside)).flatten();
            (timed(here), thread.map_or_else(aside, joined))
        });
        SPREADABLE.fetch_add(time.min(other_time), Relaxed);
        (one, other)
    }

    /// Runs `task` for each index below `count`, and gives the results in that order.
    ///
    /// Each thread has one `state`, for buffers that it reuses. Tasks start in order, so the error
    /// returned, that of the lowest index, does not depend on the number of threads.
    pub fn map<S, T: Send>(
        &self,
        count: usize,
        state: impl Fn() -> S + Sync,
        task: impl Fn(&mut S, usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let next = AtomicUsize::new(0);
        let work = || {
            let (mut state, mut done) = (state(), Vec::new());
            loop {
                let index = next.fetch_add(1, Relaxed);
                if index >= count {
                    return done;
                }
                let (result, time) = timed(|| self.check().and_then(|()| task(&mut state, index)));
                if result.is_err() {
                    next.store(count, Relaxed);
                }
                done.push((index, result, time));
            }
        };
        let mut results = thread::scope(|scope| {
            let threads: Vec<_> =
                (1..self.jobs.min(count)).map_while(|_| spawn(scope, work)).collect();
            let mut results = work();
            for thread in threads {
                results.extend(joined(thread));
            }
            results
        });
        let times = results.iter().map(|&(.., time)| time);
        SPREADABLE.fetch_add(times.clone().sum::<i64>() - times.max().unwrap_or(0), Relaxed);
        results.sort_unstable_by_key(|(index, ..)| *index);
        results.into_iter().map(|(_, result, _)| result).collect()
    }
}

/// A thread that cannot be started only makes the work slower.
fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Option<thread::ScopedJoinHandle<'scope, T>> {
    memory::has_room_for_thread().then(|| thread::Builder::new().spawn_scoped(scope, work).ok())?
}

fn joined<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_the_first_error_wins() {
        let control = Control::new(Some(4));
        let squares = control.map(100, || (), |(), index| Ok(index * index)).unwrap();
        assert_eq!(squares, (0..100).map(|n| n * n).collect::<Vec<_>>());
        let fail =
            |_: &mut (), n: usize| if n < 40 { Ok(()) } else { Err(Error::usage(n.to_string())) };
        assert_eq!(control.map(100, || (), fail).unwrap_err().message, "40");
    }
}
