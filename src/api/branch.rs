//! Branch names, valid by `git check-ref-format --branch`.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const MAX_CHARS: usize = 255;

/// The same rule as [`BranchName::try_from`], for the API server. A test holds both to git's own answer.
const FORBIDDEN: &str = r"(^|/)\.|\.lock($|/)|\.\.|[\x00-\x20\x7f~^:?*\[\\]|^[/-]|[/.]$|//|@\{|^HEAD$";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct BranchName(String);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a valid branch name")]
pub struct InvalidBranchName(String);

impl BranchName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn full_ref(&self) -> String {
        format!("refs/heads/{}", self.0)
    }

    pub fn forbids(c: char) -> bool {
        c.is_ascii_control() || " ~^:?*[\\".contains(c)
    }
}

impl TryFrom<String> for BranchName {
    type Error = InvalidBranchName;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let invalid = name == "HEAD"
            || name.chars().count() > MAX_CHARS
            || name.starts_with('-')
            || name.ends_with('.')
            || name.contains("..")
            || name.contains("@{")
            || name.contains(Self::forbids)
            || name.split('/').any(|part| part.is_empty() || part.starts_with('.') || part.ends_with(".lock"));
        if invalid { Err(InvalidBranchName(name)) } else { Ok(Self(name)) }
    }
}

impl std::str::FromStr for BranchName {
    type Err = InvalidBranchName;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for BranchName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl JsonSchema for BranchName {
    fn schema_name() -> Cow<'static, str> {
        "BranchName".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "minLength": 1,
            "maxLength": MAX_CHARS,
            "x-kubernetes-validations": [{
                "rule": format!("!self.matches(r'{FORBIDDEN}')"),
                "message": "must be a valid branch name; see git check-ref-format --branch",
            }],
        })
    }
}
