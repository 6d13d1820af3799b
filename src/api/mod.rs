//! The public contract: kinds, reasons, labels and validation rules. No I/O happens here.

mod branch;
mod commit;
mod condition;
mod daytona;
mod intent;
pub mod names;
mod owner;
mod period;
mod profile;
mod reason;
mod repository;
mod session;
mod size;
mod workspace;

pub use branch::{BranchName, InvalidBranchName};
pub use commit::CommitId;
pub use condition::{Aspect, Conditions, Observed, State, is_printable, printable};
pub use daytona::Daytona;
pub use intent::*;
pub use owner::{Owner, OwnerPod, Process};
pub use period::Period;
pub use profile::*;
pub use reason::{Posture, Reason};
pub use repository::*;
pub use session::*;
pub use size::Size;
pub use workspace::*;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, JSON,
};
use kube::CustomResourceExt;
use kube::core::Rule;

pub fn crds() -> Vec<CustomResourceDefinition> {
    [
        WorkspaceRepository::crd(),
        ExecutionWorkspace::crd(),
        SandboxIntent::crd(),
        SandboxProfile::crd(),
        AgentSession::crd(),
    ]
    .map(with_kstatus)
    .into()
}

/// Adds what every kind shares: the last columns, and a status that says "not seen yet" from the start.
fn with_kstatus(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    let column = |name: &str, type_: &str, json_path: String, priority| CustomResourceColumnDefinition {
        name: name.into(),
        type_: type_.into(),
        json_path,
        priority,
        ..Default::default()
    };
    let ready = |name, field, priority| {
        column(name, "string", format!(".status.conditions[?(@.type==\"Ready\")].{field}"), priority)
    };
    for version in &mut crd.spec.versions {
        version.additional_printer_columns.get_or_insert_default().extend([
            ready("Ready", "status", None),
            ready("Reason", "reason", None),
            column("Age", "date", ".metadata.creationTimestamp".into(), None),
            ready("Message", "message", Some(1)),
        ]);
        let root = version.schema.as_mut().and_then(|schema| schema.open_api_v3_schema.as_mut());
        if let Some(status) = root.and_then(|root| root.properties.as_mut()?.get_mut("status")) {
            status.default = Some(JSON(serde_json::json!({"observedGeneration": -1})));
        }
    }
    crd
}

/// Stands on the parent object, because a rule on an optional field does not run when the field is added or removed.
fn immutable(field: &str) -> Rule {
    Rule::new(unchanged(field)).message(format!("{field} is immutable; create a new object instead").as_str())
}

fn unchanged(field: &str) -> String {
    format!("(has(self.{field}) ? has(oldSelf.{field}) && self.{field} == oldSelf.{field} : !has(oldSelf.{field}))")
}

/// Names become label values.
fn short_name() -> Rule {
    Rule::new("size(self.metadata.name) <= 63").message("the name must be at most 63 characters")
}

/// Plain names joined by slashes, none of them `.` or `..`, and no wildcards.
const SPARSE_DIRECTORY: &str = r"^((\.?[^./*?\[\\\x00-\x1f])[^/*?\[\\\x00-\x1f]*(/|$))+$";
const OBJECT_NAME: &str = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";

/// The schema of a Kubernetes type, without the descriptions that would make a CRD too large for `kubectl apply`.
fn embedded<T: schemars::JsonSchema>(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    use schemars::transform::{RecursiveTransform, Transform};

    let mut schema = T::json_schema(generator);
    RecursiveTransform(|schema: &mut schemars::Schema| drop(schema.remove("description"))).transform(&mut schema);
    schema
}

/// An object without its null fields, for a receiver that has defaults of its own.
pub fn without_nulls(mut object: serde_json::Value) -> serde_json::Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}
