//! The pure creation rules under seeded schedules of crashes, stale reads, lost writes and late replies.
//!
//! Two operators and a keeper serve two intents on one workspace. The decisions are `rules::creation`'s; the API
//! server, the keeper's hold and the provider are models. The fence and the shim's claim are left out on purpose,
//! so that what is shown safe is the rules themselves.

use std::time::Duration;

use coppice::api::{Creation, Owner, Period, Process, ProviderKind, RetryPolicy};
use coppice::rules::creation::{self, Found, Guarantees, Step, View};
use coppice::rules::proof::{Evidence, Proof, Seen, prove};
use fastrand::Rng;
use jiff::Timestamp;

const SETTLE: u64 = 12;
/// A request lands, and shows in lookups, within this many ticks of its attempt's record, or never.
const LATEST: u64 = SETTLE - 1;
const RETRY: u16 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Removed {
    Nothing,
    CompareAndSwap,
    IntentFirst,
    SettleDeadline,
    OnlyRepeatWhatIsRepeatable,
    OnlyRetryWhatNeverStarted,
    Grant,
}

#[derive(Clone, Default)]
struct Intent {
    version: usize,
    deleting: bool,
    creation: Option<Creation>,
    sandbox_recorded: bool,
    ended: bool,
}

struct Sandbox {
    intent: usize,
    visible_at: u64,
    live: bool,
    forgotten: bool,
}

/// A pass in three steps, between which anything may happen.
#[derive(Clone)]
enum Pass {
    Decided { index: usize, read: Intent, step: Step, found: Found },
    Calling { index: usize, read: Intent },
    Answered { index: usize, read: Intent, created: Option<bool> },
}

struct Operator {
    pid: i32,
    pass: Option<Pass>,
    /// The versions that its caches have reached.
    seen: [usize; 3],
}

struct World {
    rng: Rng,
    removed: Removed,
    guarantees: Guarantees,
    faults: bool,
    tick: u64,
    /// Every version of each intent, and of the hold.
    intents: [Vec<Intent>; 2],
    holders: Vec<Option<usize>>,
    operators: [Operator; 2],
    requests: Vec<(usize, u64)>,
    sandboxes: Vec<Sandbox>,
}

fn time(tick: u64) -> Timestamp {
    Timestamp::UNIX_EPOCH + Duration::from_secs(tick)
}

fn owner(pid: i32) -> Owner {
    Owner {
        boot: Some("b".into()),
        pid_space: Some("p".into()),
        process: Some(Process { pid, start_time: 0 }),
        ..Default::default()
    }
}

impl World {
    fn new(seed: u64, removed: Removed) -> Self {
        let mut rng = Rng::with_seed(seed);
        let remembers = rng.bool();
        let guarantees = Guarantees { repeatable: remembers && rng.bool(), remembers };
        let operators = [1, 2].map(|pid| Operator { pid, pass: None, seen: [0; 3] });
        let intents = [(); 2].map(|()| vec![Intent::default()]);
        Self {
            rng,
            removed,
            guarantees,
            faults: true,
            tick: 0,
            intents,
            holders: vec![None],
            operators,
            requests: vec![],
            sandboxes: vec![],
        }
    }

    fn fault(&mut self, one_in: u32) -> bool {
        self.faults && self.rng.u32(..one_in) == 0
    }

    fn current(&self, index: usize) -> Intent {
        self.intents[index].last().unwrap().clone()
    }

    /// Returns what was stored, if the writer learns that it was.
    fn write(&mut self, index: usize, mut intent: Intent) -> Option<Intent> {
        let version = self.intents[index].len();
        if intent.version + 1 != version && self.removed != Removed::CompareAndSwap || self.fault(10) {
            return None;
        }
        (intent.version, intent.deleting) = (version, intent.deleting || self.current(index).deleting);
        self.intents[index].push(intent.clone());
        (!self.fault(10)).then_some(intent)
    }

    fn read_and_decide(&mut self, who: usize) -> Option<Pass> {
        let (index, pid) = (self.rng.usize(..2), self.operators[who].pid);
        for (cache, latest) in [(index, self.intents[index].len() - 1), (2, self.holders.len() - 1)] {
            let seen = self.operators[who].seen[cache];
            self.operators[who].seen[cache] = if self.fault(3) { self.rng.usize(seen..=latest) } else { latest };
        }
        let seen = self.operators[who].seen;
        let read = self.intents[index][seen[index]].clone();
        let visible = |sandbox: &&Sandbox| {
            sandbox.intent == index && !sandbox.forgotten && (sandbox.visible_at <= self.tick || read.sandbox_recorded)
        };
        let found = match self
            .sandboxes
            .iter()
            .find(visible)
            .filter(|_| read.creation.as_ref().is_some_and(|made| made.refusal.is_none()))
        {
            None => Found::Nothing,
            Some(Sandbox { live: true, .. }) => Found::Live,
            Some(_) => Found::Ended,
        };
        let step = creation::next(&View {
            now: time(self.tick + if self.removed == Removed::SettleDeadline { SETTLE } else { 0 }),
            wanted: !read.deleting,
            granted: self.holders[seen[2]] == Some(index) || self.removed == Removed::Grant,
            creation: read.creation.as_ref(),
            creator_idle: read.creation.as_ref().is_some_and(|made| made.creator_gone || made.creator == owner(pid)),
            sandbox_recorded: read.sandbox_recorded,
            found,
            guarantees: Guarantees {
                repeatable: self.guarantees.repeatable || self.removed == Removed::OnlyRepeatWhatIsRepeatable,
                remembers: self.guarantees.remembers || self.removed == Removed::OnlyRetryWhatNeverStarted,
            },
        });
        (!read.ended).then_some(Pass::Decided { index, read, step, found })
    }

    fn spend_retry(&mut self, intent: &mut Intent) {
        let policy = RetryPolicy { limit: RETRY, delay: Period::seconds(1) };
        creation::spend_retry(intent.creation.as_mut().unwrap(), "", policy, time(self.tick), self.rng.f64());
    }

    fn act(&mut self, me: Owner, index: usize, mut read: Intent, step: Step, found: Found) -> Option<Pass> {
        match step {
            Step::Attempt => {
                read.creation =
                    Some(creation::attempt(read.creation.as_ref(), ProviderKind::Local, me, time(self.tick + SETTLE)))
            }
            Step::Repeat => creation::take_over(read.creation.as_mut().unwrap(), me),
            Step::Track if read.sandbox_recorded && found == Found::Live => return None,
            Step::Track => (read.sandbox_recorded, read.ended) = (true, found == Found::Ended),
            Step::Expire => self.spend_retry(&mut read),
            Step::End => read.ended = true,
            Step::Stop if self.fault(3) => return None,
            Step::Stop => self
                .sandboxes
                .iter_mut()
                .filter(|sandbox| sandbox.intent == index)
                .for_each(|sandbox| sandbox.live = false),
            // A person ends these, by deleting the intent.
            Step::Exhausted | Step::Unresolved => read.deleting = true,
            Step::AwaitGrant | Step::AwaitRetry(_) | Step::AwaitSettlement(_) => return None,
        }
        let written = self.write(index, read.clone()).or((self.removed == Removed::IntentFirst).then_some(read))?;
        matches!(step, Step::Attempt | Step::Repeat).then_some(Pass::Calling { index, read: written })
    }

    /// `Some(true)` is a sandbox, `Some(false)` a typed refusal, and `None` an unknown outcome.
    fn call(&mut self, index: usize, attempt: &Creation) -> Option<bool> {
        let last_tick = attempt.settle_deadline.as_second() as u64 - (SETTLE - LATEST);
        if self.fault(5) {
            Some(false)
        } else if self.tick > last_tick || self.fault(8) {
            None
        } else if self.fault(3) {
            self.requests.push((index, self.rng.u64(self.tick..=last_tick)));
            None
        } else {
            let visible_at = if self.fault(2) { self.rng.u64(self.tick..=last_tick) } else { self.tick };
            self.land(index, visible_at);
            (!self.fault(3)).then_some(true)
        }
    }

    fn land(&mut self, intent: usize, visible_at: u64) {
        if !(self.guarantees.repeatable && self.sandboxes.iter().any(|sandbox| sandbox.intent == intent)) {
            self.sandboxes.push(Sandbox { intent, visible_at, live: true, forgotten: false });
        }
    }

    fn advance(&mut self, who: usize) {
        let me = owner(self.operators[who].pid);
        self.operators[who].pass = match self.operators[who].pass.take() {
            None => self.read_and_decide(who),
            Some(Pass::Decided { index, read, step, found }) => self.act(me, index, read, step, found),
            Some(Pass::Calling { index, read }) => {
                Some(Pass::Answered { index, created: self.call(index, read.creation.as_ref().unwrap()), read })
            }
            Some(Pass::Answered { index, mut read, created: Some(created) }) => {
                if created {
                    read.sandbox_recorded = true
                } else {
                    self.refused(&mut read)
                }
                self.write(index, read);
                None
            }
            Some(Pass::Answered { .. }) => None,
        };
    }

    fn refused(&mut self, intent: &mut Intent) {
        if creation::refusal_is_conclusive(intent.creation.as_ref().unwrap()) {
            self.spend_retry(intent);
        }
    }

    fn settle(&mut self, index: usize) {
        let mut intent = self.current(index);
        let Some(made) = intent.creation.as_mut().filter(|made| !made.creator_gone && !intent.sandbox_recorded) else {
            return;
        };
        let alive = self.operators.iter().any(|operator| owner(operator.pid) == made.creator);
        let evidence =
            Evidence { start_time: if alive { Seen::Present(0) } else { Seen::Absent }, ..Default::default() };
        if let Proof::Gone(_) = prove(&made.creator, &owner(0), &evidence) {
            made.creator_gone = true;
            self.write(index, intent);
        }
    }

    fn keep(&mut self) {
        let holder = *self.holders.last().unwrap();
        let next = match holder {
            Some(index) => holder.filter(|_| !self.current(index).ended),
            None => (0..2).find(|index| !self.current(*index).ended && !self.current(*index).deleting),
        };
        self.holders.extend((next != holder).then_some(next));
    }

    fn step(&mut self) {
        let (who, index) = (self.rng.usize(..2), self.rng.usize(..2));
        match self.rng.u8(..16) {
            0 if self.fault(2) => {
                self.operators[who] =
                    Operator { pid: self.operators[who].pid + 2, pass: None, seen: self.operators[who].seen }
            }
            1 if self.fault(8) => drop(self.write(index, Intent { deleting: true, ..self.current(index) })),
            2 => self.settle(index),
            3 => self.keep(),
            4 | 5 => {
                self.tick += 1;
                let due: Vec<_> = self.requests.extract_if(.., |(_, at)| *at <= self.tick).collect();
                due.into_iter().for_each(|(intent, _)| self.land(intent, self.tick));
            }
            // The second intent's command never ends by itself, so a sandbox that is lost track of stays.
            6 => self.sandboxes.iter_mut().filter(|sandbox| sandbox.intent == 0).for_each(|sandbox| {
                (sandbox.live, sandbox.forgotten) = (false, !self.guarantees.remembers);
            }),
            _ => self.advance(who),
        }
    }

    fn run(mut self) -> Result<usize, &'static str> {
        for step in 0..4000 {
            if step == 200 {
                self.faults = false;
            } else if step == 260 {
                self.write(1, Intent { deleting: true, ..self.current(1) });
            }
            self.step();
            let holder = *self.holders.last().unwrap();
            if (0..2).any(|index| self.sandboxes.iter().filter(|sandbox| sandbox.intent == index).count() > 1) {
                return Err("a second run");
            } else if self.sandboxes.iter().any(|sandbox| sandbox.live && self.current(sandbox.intent).ended) {
                return Err("a leaked sandbox");
            } else if self.sandboxes.iter().any(|sandbox| sandbox.live && holder != Some(sandbox.intent)) {
                return Err("two holders");
            } else if (0..2).all(|index| self.current(index).ended)
                && self.requests.is_empty()
                && self.operators.iter().all(|it| it.pass.is_none())
            {
                return Ok(self.sandboxes.len());
            }
        }
        Err("no end")
    }
}

#[test]
fn no_schedule_gives_a_second_run_a_leaked_sandbox_or_two_holders() {
    const SCHEDULES: u64 = 100_000;
    let runs: usize = (0..SCHEDULES)
        .map(|seed| World::new(seed, Removed::Nothing).run().unwrap_or_else(|fault| panic!("seed {seed}: {fault}")))
        .sum();
    assert!(runs as u64 > SCHEDULES / 2, "only {runs} commands ran");
}

#[test]
fn without_any_one_guard_some_schedule_does() {
    use Removed::*;
    for removed in
        [CompareAndSwap, IntentFirst, SettleDeadline, OnlyRepeatWhatIsRepeatable, OnlyRetryWhatNeverStarted, Grant]
    {
        let fault =
            (0..20_000).find_map(|seed| World::new(seed, removed).run().err().filter(|fault| *fault != "no end"));
        assert!(fault.is_some(), "{removed:?} made no difference");
    }
}
