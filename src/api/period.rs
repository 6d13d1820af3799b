//! Lengths of time, written as in other Kubernetes APIs.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Period(kube::core::Duration);

impl Period {
    pub fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds).into())
    }

    pub fn get(self) -> Duration {
        self.0.into()
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.get().as_secs() {
            _ if self.get().subsec_nanos() != 0 => write!(f, "{}s", self.get().as_secs_f64()),
            seconds @ 1.. if seconds % 3600 == 0 => write!(f, "{}h", seconds / 3600),
            seconds @ 1.. if seconds % 60 == 0 => write!(f, "{}m", seconds / 60),
            seconds => write!(f, "{seconds}s"),
        }
    }
}

impl Serialize for Period {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Period".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        // Five digits a unit keep every accepted value within Go's duration.
        json_schema!({"type": "string", "maxLength": 48, "pattern": r"^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$"})
    }
}
