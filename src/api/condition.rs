//! Conditions that follow kstatus. They can only be set through [`State`], which keeps them consistent.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Posture, Reason};

const MAX_MESSAGE_CHARS: usize = 2000;

/// A reason, with a message that names the cause and the next action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct State {
    #[schemars(with = "String")]
    pub reason: Reason,
    pub message: String,
}

impl State {
    pub fn new(reason: Reason, message: impl AsRef<str>) -> Self {
        Self { reason, message: printable(message.as_ref()) }
    }

    pub fn is_ready(&self) -> bool {
        self.reason.posture() == Posture::Ready
    }
}

/// Messages quote file names and git's output, which must not steer the terminal that shows them.
pub fn printable(text: &str) -> String {
    text.trim().chars().take(MAX_MESSAGE_CHARS).map(|c| if is_printable(c) { c } else { ' ' }).collect()
}

/// Neither a control code, nor one that turns the direction of text.
pub fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A condition type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aspect {
    Ready,
    Reconciling,
    Stalled,
    Finished,
    Pushed,
    Repaired,
    CreatorLost,
    Warm,
    BackedUp,
}

impl Aspect {
    fn name(self) -> String {
        format!("{self:?}")
    }
}

/// The part of a status that every kind has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Conditions {
    /// The generation that this status describes; -1 until Coppice has seen the object.
    #[serde(default = "unobserved")]
    pub observed_generation: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    conditions: Vec<Condition>,
}

fn unobserved() -> i64 {
    -1
}

impl Default for Conditions {
    fn default() -> Self {
        Self { observed_generation: unobserved(), conditions: Vec::new() }
    }
}

impl Conditions {
    pub fn get(&self, aspect: Aspect) -> Option<&Condition> {
        let name = aspect.name();
        self.conditions.iter().find(|condition| condition.type_ == name)
    }

    pub fn is_true(&self, aspect: Aspect) -> bool {
        self.get(aspect).is_some_and(|condition| condition.status == "True")
    }

    /// What `Ready` says.
    pub fn state(&self) -> Option<State> {
        let ready = self.get(Aspect::Ready)?;
        let reason = *Reason::ALL.iter().find(|reason| reason.as_str() == ready.reason)?;
        Some(State { reason, message: ready.message.clone() })
    }

    /// Sets `Ready`, and with it at most one of `Reconciling` and `Stalled`.
    pub fn enter(&mut self, state: &State) {
        self.report(Aspect::Ready, Some(state));
        for (aspect, posture) in [(Aspect::Reconciling, Posture::Reconciling), (Aspect::Stalled, Posture::Stalled)] {
            if state.reason.posture() == posture {
                self.set(aspect, true, state.reason.as_str(), &state.message);
            } else {
                self.remove(aspect);
            }
        }
    }

    /// Sets a condition that is true when its state is a good one, or removes it.
    pub fn report(&mut self, aspect: Aspect, state: Option<&State>) {
        match state {
            Some(state) => self.set(aspect, state.is_ready(), state.reason.as_str(), &state.message),
            None => self.remove(aspect),
        }
    }

    pub fn set(&mut self, aspect: Aspect, holds: bool, reason: &str, message: &str) {
        let status = if holds { "True" } else { "False" };
        let unchanged = self.get(aspect).filter(|old| old.status == status);
        let condition = Condition {
            type_: aspect.name(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: Some(self.observed_generation),
            last_transition_time: unchanged.map_or(Time(Timestamp::now()), |old| old.last_transition_time.clone()),
        };
        match self.conditions.iter_mut().find(|old| old.type_ == condition.type_) {
            Some(old) => *old = condition,
            None => self.conditions.push(condition),
        }
    }

    pub fn remove(&mut self, aspect: Aspect) {
        self.conditions.retain(|condition| condition.type_ != aspect.name());
    }

    pub fn observe(&mut self, generation: i64) {
        self.observed_generation = generation;
        for condition in &mut self.conditions {
            condition.observed_generation = Some(generation);
        }
    }
}

/// A status that carries [`Conditions`].
pub trait Observed: Clone + Default + PartialEq {
    fn conditions(&self) -> &Conditions;
    fn conditions_mut(&mut self) -> &mut Conditions;
}

macro_rules! observed {
    ($status:ty) => {
        impl $crate::api::Observed for $status {
            fn conditions(&self) -> &$crate::api::Conditions {
                &self.conditions
            }

            fn conditions_mut(&mut self) -> &mut $crate::api::Conditions {
                &mut self.conditions
            }
        }
    };
}
pub(super) use observed;
