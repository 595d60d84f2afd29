//! Growing delays. This is the only module that uses `backoff`, which is no longer maintained.

use std::time::Duration;

use backoff::backoff::Backoff;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};

pub struct Delay(ExponentialBackoff);

impl Delay {
    pub fn for_errors(longest: Duration) -> Delay {
        Delay::new(Duration::from_millis(250), 2.0, longest)
    }

    /// About a tenth of the time waited so far: a short wait ends promptly, and a long one costs little.
    pub fn for_polling() -> Delay {
        Delay::new(Duration::from_millis(50), 1.1, Duration::from_secs(5))
    }

    fn new(first: Duration, factor: f64, longest: Duration) -> Delay {
        let mut builder = ExponentialBackoffBuilder::new();
        builder
            .with_initial_interval(first)
            .with_multiplier(factor)
            .with_max_interval(longest);
        Delay(
            builder
                .with_randomization_factor(0.2)
                .with_max_elapsed_time(None)
                .build(),
        )
    }

    pub fn advance(&mut self) -> Duration {
        self.0.next_backoff().unwrap_or(self.0.max_interval)
    }

    pub fn reset(&mut self) {
        self.0.reset();
    }
}
