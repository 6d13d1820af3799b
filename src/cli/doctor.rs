//! `coppice doctor`

use anyhow::ensure;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde_json::json;

use super::connection::{Connection, Session};
use super::follow::state_of;
use super::keepers::Keepers;
use super::output::{Output, emit};
use super::style::Style;
use crate::api::{Aspect, Posture, Reason, WorkspaceRepository, crds, printable};
use crate::cluster::{self, Key};

/// What each group of commands needs: API group, resource, subresource and verb.
const NEEDS: [(&str, [&str; 4]); 7] = [
    ("create", ["coppice.dev", "executionworkspaces", "", "create"]),
    ("repair", ["coppice.dev", "executionworkspaces", "", "patch"]),
    ("run", ["coppice.dev", "sandboxintents", "", "create"]),
    ("logs", ["", "pods", "log", "get"]),
    ("shell", ["", "pods", "exec", "create"]),
    ("diff, export, rescues, session", ["coordination.k8s.io", "leases", "", "list"]),
    ("diff, export, rescues, session", ["", "pods", "portforward", "create"]),
];

#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    /// Only some commands are affected, or the check could not be made.
    Note,
    Fail,
}

#[derive(Serialize)]
struct Finding {
    verdict: Verdict,
    check: String,
    /// With the fix, unless all is well.
    message: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, verdict: Verdict, check: impl Into<String>, message: impl std::fmt::Display) {
        self.0.push(Finding { verdict, check: check.into(), message: message.to_string() });
    }

    fn unchecked(&mut self, check: &str, error: &impl std::fmt::Display) {
        self.add(Verdict::Note, check, format!("Not checked: {error:#}"));
    }
}

impl Doctor {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let (session, mut findings) = (connection.open().await?, Findings::default());
        let is_installed = definitions(&session, &mut findings).await?;
        permissions(&session, &mut findings).await?;
        let repositories = if is_installed { session.list::<WorkspaceRepository>("").await } else { Ok(Vec::new()) };
        let repositories =
            repositories.inspect_err(|error| findings.unchecked("repositories", error)).unwrap_or_default();
        let keepers = Keepers::find(&session).await.inspect_err(|error| findings.unchecked("keepers", error)).ok();
        if !keepers.iter().flat_map(|keepers| &keepers.0).any(|keeper| keeper.socket.is_some()) {
            storage(&session, &repositories, &mut findings).await;
        }
        repositories.iter().for_each(|object| repository(object, &mut findings));
        for keeper in keepers.iter().flat_map(|keepers| &keepers.0) {
            let check = format!("keeper {}/{}", keeper.repository, keeper.shard);
            match keeper.sessions().await {
                Ok(_) => findings.add(Verdict::Ok, check, "It answers."),
                Err(error) => {
                    findings.add(if error.is_forbidden() { Verdict::Note } else { Verdict::Fail }, check, error)
                }
            }
        }

        self.output.print_or(&findings.0, || {
            findings.0.iter().try_for_each(|Finding { verdict, check, message }| {
                let (posture, word) = match verdict {
                    Verdict::Ok => (Posture::Ready, "ok  "),
                    Verdict::Note => (Posture::Reconciling, "note"),
                    Verdict::Fail => (Posture::Stalled, "FAIL"),
                };
                emit(format!("{}  {check}: {}\n", Style::of_stdout().posture(posture, word), printable(message)))
            })
        })?;
        let failed = findings.0.iter().filter(|finding| finding.verdict == Verdict::Fail).count();
        ensure!(failed == 0, "{failed} of {} checks failed", findings.0.len());
        Ok(())
    }
}

/// Says whether Coppice's kinds are there.
async fn definitions(session: &Session, findings: &mut Findings) -> anyhow::Result<bool> {
    const FIX: &str = "Install or upgrade the chart, or run `coppice crds | kubectl apply -f -`.";
    let (cluster, client) = (&session.cluster, session.cluster.client());
    let served = match cluster.call(client.list_api_group_resources("coppice.dev/v1alpha1")).await {
        Err(error) if error.code() == Some(404) => Vec::new(),
        served => served?.resources,
    };
    let (mut missing, mut outdated) = (Vec::new(), Vec::new());
    for ours in crds() {
        let schema = |crd: &CustomResourceDefinition| json!(crd.spec.versions.first().map(|version| &version.schema));
        if !served.iter().any(|resource| resource.name == ours.spec.names.plural) {
            missing.push(ours.spec.names.kind);
        } else if let Ok(theirs) = cluster.call(Api::all(client.clone()).get(&ours.name_any())).await
            && lacks_a_field(&schema(&theirs), &schema(&ours))
        {
            outdated.push(ours.spec.names.kind);
        }
    }
    match (&missing[..], &outdated[..]) {
        ([], []) => findings.add(Verdict::Ok, "CRDs", "All are installed."),
        ([], _) => {
            findings.add(Verdict::Fail, "CRDs", format!("Older than this command: {}. {FIX}", outdated.join(", ")))
        }
        _ => findings.add(Verdict::Fail, "CRDs", format!("Missing: {}. {FIX}", missing.join(", "))),
    }
    Ok(missing.is_empty())
}

fn lacks_a_field(theirs: &serde_json::Value, ours: &serde_json::Value) -> bool {
    let mut nested =
        ours.as_object().into_iter().flatten().filter(|(key, value)| value.is_object() && *key != "default");
    nested.any(|(key, ours)| theirs.get(key).is_none_or(|theirs| lacks_a_field(theirs, ours)))
}

async fn permissions(session: &Session, findings: &mut Findings) -> cluster::Result<()> {
    let (api, before) = (Api::<SelfSubjectAccessReview>::all(session.cluster.client()), findings.0.len());
    for (commands, need) in NEEDS {
        let [group, resource, subresource, verb] = need.map(|part| Some(part.into()));
        let namespace = session.namespaces.first().cloned();
        let resource_attributes =
            Some(ResourceAttributes { group, resource, subresource, verb, namespace, ..Default::default() });
        let review = SelfSubjectAccessReview {
            spec: SelfSubjectAccessReviewSpec { resource_attributes, ..Default::default() },
            ..Default::default()
        };
        if !session
            .cluster
            .call(api.create(&Default::default(), &review))
            .await?
            .status
            .is_some_and(|status| status.allowed)
        {
            let ([group, resource, subresource, verb], is_basic) = (need, need[0] == "coppice.dev" || need[2] == "log");
            let what = [resource, subresource].join("/");
            let fix = if is_basic {
                "Have the ClusterRole coppice-user bound to you"
            } else {
                "Have it granted, if you need them"
            };
            let verdict = if group == "coppice.dev" { Verdict::Fail } else { Verdict::Note };
            findings.add(
                verdict,
                "permissions",
                format!("You lack `{verb}` on {}, for: {commands}. {fix}.", what.trim_end_matches('/')),
            );
        }
    }
    if findings.0.len() == before {
        findings.add(Verdict::Ok, "permissions", "You may use every command.");
    }
    Ok(())
}

async fn storage(session: &Session, repositories: &[WorkspaceRepository], findings: &mut Findings) {
    let classes = match session
        .cluster
        .call(Api::<StorageClass>::all(session.cluster.client()).list(&Default::default()))
        .await
    {
        Ok(classes) => classes.items,
        Err(error) => return findings.unchecked("storage class", &error),
    };
    let mut wanted: std::collections::BTreeSet<_> =
        repositories.iter().map(|it| it.spec.storage.storage_class_name.as_ref()).collect();
    wanted.extend(repositories.is_empty().then_some(None));
    for name in wanted {
        let is_default = |class: &&StorageClass| {
            class.annotations().get("storageclass.kubernetes.io/is-default-class").is_some_and(|it| it == "true")
        };
        let (verdict, message) =
            match (classes.iter().find(|class| name.map_or(is_default(class), |name| class.name_any() == *name)), name)
            {
                (Some(class), _) if class.allow_volume_expansion == Some(true) => {
                    (Verdict::Ok, format!("{} exists, and can grow.", class.name_any()))
                }
                (Some(class), _) => (
                    Verdict::Note,
                    format!(
                        "{} cannot grow. Set its allowVolumeExpansion, or size volumes generously.",
                        class.name_any()
                    ),
                ),
                (None, Some(name)) => {
                    (Verdict::Fail, format!("There is no {name}. Create it, or create the repository with another."))
                }
                (None, None) => {
                    (Verdict::Fail, "There is no default class. Mark one, or set spec.storage.storageClassName.".into())
                }
            };
        findings.add(verdict, "storage class", message);
    }
}

/// The keeper asks the remote and the store, so its word is what counts, and not what this machine can reach.
fn repository(object: &WorkspaceRepository, findings: &mut Findings) {
    let key = Key::of(object);
    match state_of(object) {
        None => findings.add(
            Verdict::Fail,
            format!("operator, for {key}"),
            "It has not seen the repository. Check that it runs, and watches this namespace.",
        ),
        Some(state) => {
            let part = if matches!(
                state.reason,
                Reason::KeeperUnavailable | Reason::ClaimUnbound | Reason::DiskPressure | Reason::StorageFailed
            ) {
                "keepers"
            } else {
                "remote"
            };
            let verdict = if state.is_ready() {
                Verdict::Ok
            } else if state.reason == Reason::Fetching {
                Verdict::Note
            } else {
                Verdict::Fail
            };
            findings.add(verdict, format!("{part} of {key}"), state);
        }
    }
    if let Some(backup) = object.status.as_ref().and_then(|status| status.conditions.get(Aspect::BackedUp)) {
        let is_passing =
            [Reason::BackupPending, Reason::Recovering].iter().any(|reason| reason.as_str() == backup.reason);
        let verdict = if backup.status == "True" {
            Verdict::Ok
        } else if is_passing {
            Verdict::Note
        } else {
            Verdict::Fail
        };
        findings.add(verdict, format!("backup of {key}"), format!("{}: {}", backup.reason, backup.message));
    }
}
