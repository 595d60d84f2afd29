//! Keeps a burst of work from running all at once.

use std::pin::pin;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

/// Work that takes longer is waiting for something, such as a dead node or a webhook, and must not hold up the rest.
const LONGEST_STAY: Duration = Duration::from_millis(250);

pub struct Gate(Semaphore);

impl Gate {
    pub fn new(places: usize) -> Gate {
        Gate(Semaphore::new(places))
    }

    /// Starts the work once a place is free, in order of arrival.
    pub async fn admit<T>(&self, work: impl Future<Output = T>) -> T {
        let place = self.0.acquire().await;
        let mut work = pin!(work);
        if let Ok(done) = timeout(LONGEST_STAY, &mut work).await {
            return done;
        }
        drop(place);
        work.await
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn work_waits_for_a_place_but_not_for_work_that_hangs() {
        let gate = Gate::new(1);
        let mut hanging = pin!(gate.admit(pending::<()>()));
        let mut next = pin!(gate.admit(async { 7 }));
        assert_eq!(hanging.as_mut().now_or_never(), None);
        assert_eq!(next.as_mut().now_or_never(), None);
        tokio::select! {
            () = hanging => unreachable!(),
            done = next => assert_eq!(done, 7),
        }
    }
}
