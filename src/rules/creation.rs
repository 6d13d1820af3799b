//! What to do next about an intent's sandbox, the same for every provider.

use std::time::Duration;

use jiff::Timestamp;

use crate::api::{Creation, Owner, ProviderKind, Reason, Refusal, RetryPolicy, State};

/// What a provider promises.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guarantees {
    /// Making the same call twice cannot make two sandboxes.
    pub repeatable: bool,
    /// A sandbox stays visible until Coppice removes it, so one that never showed never ran.
    pub remembers: bool,
}

/// The result of looking for an attempt's sandbox. Someone else's counts as nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Nothing,
    Live,
    Ended,
}

#[derive(Clone, Debug)]
pub struct View<'a> {
    pub now: Timestamp,
    /// False once the intent or its workspace is being deleted, or the run is overdue.
    pub wanted: bool,
    pub granted: bool,
    pub creation: Option<&'a Creation>,
    /// No call by the creator can still be under way: it is proven gone, or it is this process.
    pub creator_idle: bool,
    pub sandbox_recorded: bool,
    pub found: Found,
    pub guarantees: Guarantees,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    AwaitGrant,
    /// Record a new attempt, then call the provider.
    Attempt,
    /// Take the recorded attempt over, then call the provider again.
    Repeat,
    /// Record the sandbox and what it is doing.
    Track,
    Stop,
    /// Absence is inconclusive until then.
    AwaitSettlement(Timestamp),
    AwaitRetry(Timestamp),
    /// The attempt made no sandbox; spend a retry on it.
    Expire,
    Exhausted,
    Unresolved,
    /// No sandbox exists or will.
    End,
}

pub fn next(view: &View) -> Step {
    let Some(creation) = view.creation else {
        return match (view.wanted, view.granted) {
            (false, _) => Step::End,
            (true, false) => Step::AwaitGrant,
            (true, true) => Step::Attempt,
        };
    };
    match (view.found, &creation.refusal) {
        (Found::Live, _) if view.sandbox_recorded && !view.wanted => Step::Stop,
        (Found::Live | Found::Ended, _) => Step::Track,
        _ if view.sandbox_recorded => Step::End,

        (_, Some(_)) if !view.wanted => Step::End,
        (_, Some(Refusal { retry_at: None, .. })) => Step::Exhausted,
        (_, Some(Refusal { retry_at: Some(due), .. })) if view.now < *due => Step::AwaitRetry(*due),
        (_, Some(_)) if view.granted => Step::Attempt,
        (_, Some(_)) => Step::AwaitGrant,

        _ if view.now < creation.settle_deadline => {
            let harmless = view.guarantees.repeatable && view.creator_idle;
            if harmless && view.wanted && view.granted {
                Step::Repeat
            } else {
                Step::AwaitSettlement(creation.settle_deadline)
            }
        }
        _ if !view.wanted => Step::End,
        _ if view.guarantees.remembers => Step::Expire,
        _ => Step::Unresolved,
    }
}

pub fn attempt(previous: Option<&Creation>, provider: ProviderKind, creator: Owner, deadline: Timestamp) -> Creation {
    Creation {
        attempt: previous.map_or(1, |previous| previous.attempt.saturating_add(1)),
        provider,
        daytona: None,
        creator,
        creator_gone: false,
        repeated: false,
        settle_deadline: deadline,
        retries: previous.map_or(0, |previous| previous.retries),
        refusal: None,
    }
}

/// Makes a recorded attempt `creator`'s, to repeat. The deadline stays.
pub fn take_over(creation: &mut Creation, creator: Owner) {
    (creation.creator, creation.creator_gone, creation.repeated) = (creator, false, true);
}

/// A refusal speaks for one call only, and an earlier call of the same attempt may still land.
pub fn refusal_is_conclusive(creation: &Creation) -> bool {
    !creation.repeated
}

/// Spends one retry on an attempt that made no sandbox. `jitter` is in `0.0..1.0`.
pub fn spend_retry(creation: &mut Creation, cause: &str, policy: RetryPolicy, now: Timestamp, jitter: f64) {
    const LONGEST: Duration = Duration::from_hours(24);

    creation.refusal = Some(if creation.retries < policy.limit {
        let delay = policy.delay.get().saturating_mul(2u32.saturating_pow(creation.retries.into())).min(LONGEST);
        creation.retries += 1;
        let message = format!("{cause}. Retry {} of {} follows by itself.", creation.retries, policy.limit);
        let retry_at = Some(now + delay.mul_f64(0.8 + 0.4 * jitter));
        Refusal { state: State::new(Reason::ProviderUnavailable, message), retry_at }
    } else {
        let message = format!("{cause}. No retries are left. Mend that, then run `coppice retry` on this intent.");
        Refusal { state: State::new(Reason::RetryBudgetExhausted, message), retry_at: None }
    });
}

/// Waiting for room costs no budget.
pub fn await_capacity(creation: &mut Creation, cause: &str, now: Timestamp) {
    let pause = Duration::from_secs(u64::from(creation.attempt).min(30));
    let message = format!("{cause}. The run starts by itself once there is room; free some or raise the limit.");
    creation.refusal =
        Some(Refusal { state: State::new(Reason::WaitingForCapacity, message), retry_at: Some(now + pause) });
}

/// A new budget, and the next attempt now. An attempt whose outcome is unknown must still settle first.
pub fn renew_budget(creation: &mut Creation, now: Timestamp) {
    creation.retries = 0;
    if let Some(refusal) = &mut creation.refusal {
        *refusal =
            Refusal { state: State::new(Reason::Creating, "A new retry budget was granted."), retry_at: Some(now) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_with_jitter_until_the_budget_is_spent() {
        let now = Timestamp::UNIX_EPOCH;
        let mut creation = attempt(None, ProviderKind::Local, Owner::default(), now);
        let waits = [0.0, 1.0, 0.5].map(|jitter| {
            spend_retry(&mut creation, "Away", RetryPolicy::default(), now, jitter);
            creation.refusal.as_ref().unwrap().retry_at.map(|at| at.as_second())
        });
        assert_eq!(waits, [Some(24), Some(72), None]);
    }
}
