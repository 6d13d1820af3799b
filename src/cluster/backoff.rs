//! The pause between tries of something that keeps failing.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    /// No pause after a success, which also makes the next failure a first one.
    pub fn after(&mut self, has_failed: bool) -> Duration {
        self.0 = if has_failed { self.0.mul_f64(1.5).clamp(FIRST, LONGEST) } else { Duration::ZERO };
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grows_to_a_limit_and_starts_afresh_after_a_success() {
        let mut backoff = Backoff::default();
        let pauses: Vec<_> = (0..40).map(|_| backoff.after(true)).collect();
        assert!(pauses.is_sorted() && (pauses[0], pauses[39]) == (FIRST, LONGEST), "{pauses:?}");
        assert_eq!([false, true].map(|has_failed| backoff.after(has_failed)), [Duration::ZERO, FIRST]);
    }
}
