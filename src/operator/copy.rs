//! A run whose sandbox has a copy of the workspace. The sandbox goes only after its work is safe with the keeper.

use jiff::Timestamp;
use kube::ResourceExt;

use super::courier::{Courier, News, Route};
use super::intent::Pass;
use crate::api::{Copying, Ending, Reason, names};
use crate::cluster::Next;
use crate::provider::Progress;

impl Pass<'_> {
    /// Says when to look again, or `None` where the sandbox may be treated as any other.
    pub async fn tend_copy(&mut self, progress: &Progress, is_wanted: bool, now: Timestamp) -> Option<Next> {
        let (provider, copy) = (self.provider()?, self.status.copy.clone()?);
        let is_abandoned = self.intent.annotations().get(names::ABANDON).is_some_and(|value| value == "true");
        let route = || Route {
            identity: self.identity.clone(),
            provider: provider.kind(),
            workspace: self.identity.intent.beside(&self.intent.spec.workspace),
            interval: copy.interval.get(),
        };
        match progress {
            Progress::Running | Progress::Pending(_) if is_abandoned => Some(self.stop(None).await),
            // This is the ending as it was read, so it is on record.
            Progress::Running if copy.ending.is_some() => Some(match provider.dismiss(&self.identity).await {
                Ok(()) => {
                    self.say(Reason::Finishing, "The work is back, and the sandbox is being ended.", Next::Backoff)
                }
                // A sandbox that is just ending cannot be reached.
                Err(_) if is_wanted => Next::Backoff,
                Err(_) => return None,
            }),
            Progress::Running => Some(self.follow_courier(route(), is_wanted, now)),
            Progress::Pending(state) if copy.ending.is_none() && self.status.started_at.is_some() => {
                Some(self.say(state.reason, &state.message, Next::Backoff))
            }
            Progress::Pending(_) if copy.ending.is_some() => Some(self.stop(None).await),
            Progress::Pending(_) if !self.has_courier() && provider.has_never_run(&self.identity) => None,
            // It may have had its copy all the same, which only the keeper can rule out.
            Progress::Pending(_) if !is_wanted && self.is_granted() => Some(self.follow_courier(route(), false, now)),
            Progress::Pending(_) if is_wanted => {
                // The copy gets a head start. Status waits for the provider's word, as the sandbox's log does.
                if !self.has_courier() && provider.answers_early(&self.identity).await {
                    self.direct_courier(route(), true);
                }
                None
            }
            Progress::Pending(_) | Progress::Ended(_) => None,
        }
    }

    fn has_courier(&self) -> bool {
        self.operator.couriers.lock().contains_key(&self.identity.intent)
    }

    /// Starts one, unless there is one.
    fn direct_courier(&self, route: Route, is_wanted: bool) -> News {
        let mut couriers = self.operator.couriers.lock();
        let courier = couriers
            .entry(self.identity.intent.clone())
            .or_insert_with(|| Courier::start(self.operator.clone(), route));
        courier.must_stop.send_if_modified(|must_stop| !is_wanted && !std::mem::replace(must_stop, true));
        courier.news.borrow().clone()
    }

    fn follow_courier(&mut self, route: Route, is_wanted: bool, now: Timestamp) -> Next {
        let news = self.direct_courier(route, is_wanted);
        self.note(&news, now);
        match news.failure {
            _ if news.ending.is_some() => {
                self.say(Reason::Finishing, "The work is back, and the sandbox is being ended.", Next::NOW)
            }
            // The sandbox itself may be the cause, and only a lookup shows that.
            Some(failure) => self.say(failure.reason, &failure.message, Next::Backoff),
            None if !is_wanted => self.say(
                Reason::Stopping,
                "The command was told to stop, and its work is copied back next.",
                Next::Idle,
            ),
            None if self.status.started_at.is_some() => self.say_running(),
            None => self.say(Reason::Creating, "The workspace is being copied into the sandbox.", Next::Idle),
        }
    }

    fn note(&mut self, news: &News, now: Timestamp) {
        if let Some(copy) = &mut self.status.copy {
            copy.last_copied_back = news.copied_back.or(copy.last_copied_back);
            copy.ending = copy.ending.take().or_else(|| news.ending.clone());
        }
        if news.is_running {
            self.status.started_at.get_or_insert(now);
        }
    }

    /// How a run ended, given what its provider saw. A copied one that took work with it says so.
    pub fn account_for_copy(&mut self, seen: Ending, now: Timestamp) -> Ending {
        // The courier may know more than status has been told.
        let news = self.operator.couriers.lock().get(&self.identity.intent).map(|it| it.news.borrow().clone());
        self.note(&news.unwrap_or_default(), now);
        match &self.status.copy {
            Some(copy) => ending_of(copy, self.status.started_at.is_some(), seen),
            None => seen,
        }
    }
}

fn ending_of(copy: &Copying, has_started: bool, seen: Ending) -> Ending {
    let was_killed = matches!(seen.state.reason, Reason::OutOfMemory | Reason::Evicted);
    let reason = if was_killed { seen.state.reason } else { Reason::SandboxLost };
    let may_have_run = has_started
        || seen.state.is_ready()
        || seen.state.reason == Reason::SandboxLost
        || was_killed && seen.exit_code.is_some();
    match &copy.ending {
        Some(ending) if ending.state.reason == Reason::Cancelled && reason == Reason::Evicted => seen,
        Some(ending) => ending.clone(),
        None if !may_have_run => seen,
        None => {
            let since = copy.last_copied_back.map_or("it started".into(), |time| format!("{time:.0}"));
            let message = format!(
                "The sandbox ended before its work was copied back, so what it did since {since} is lost. Check the workspace, and create a new intent to carry on."
            );
            Ending::new(reason, message, None)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_killed_sandbox_has_lost_work_unless_it_never_ran() {
        let copy = serde_json::from_str(r#"{"interval": "5m"}"#).unwrap();
        for reason in [Reason::OutOfMemory, Reason::Evicted] {
            for (exit_code, is_lost) in [(Some(137), true), (None, false)] {
                let state = ending_of(&copy, false, Ending::new(reason, "It was killed.", exit_code)).state;
                assert_eq!((state.reason, state.message.contains("is lost")), (reason, is_lost));
            }
        }
    }
}
