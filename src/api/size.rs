//! Sizes of volumes.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A Kubernetes quantity that is a whole number of a unit, such as `20Gi`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Size(pub String);

impl Size {
    pub fn bytes(&self) -> Option<u64> {
        let digits = self.0.find(|c: char| !c.is_ascii_digit()).unwrap_or(self.0.len());
        let (number, unit) = self.0.split_at(digits);
        let power = ["", "K", "M", "G", "T", "P"]
            .iter()
            .position(|prefix| unit.trim_end_matches('i').eq_ignore_ascii_case(prefix))?;
        let base: u64 = if unit.ends_with('i') { 1024 } else { 1000 };
        number.parse::<u64>().ok()?.checked_mul(base.pow(power as u32))
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 16,
            "pattern": "^[1-9][0-9]{0,5}[MGT]i?$",
            "x-kubernetes-validations": [{"rule": "!quantity(self).isLessThan(quantity(oldSelf))", "message": "may only grow"}],
        })
    }
}
