//! Lengths of time, written as in other Kubernetes APIs.

use std::borrow::Cow;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Period(kube::core::Duration);

impl Period {
    pub fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds).into())
    }

    pub fn get(self) -> Duration {
        self.0.into()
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
