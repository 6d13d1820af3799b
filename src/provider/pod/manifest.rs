//! A sandbox's Pod: the profile's template, with safe defaults and one slot mounted.

use k8s_openapi::DeepMerge;
use k8s_openapi::api::core::v1::{Container, EnvVar, LocalObjectReference, Pod, PodSpec, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};

use super::volumes::{self, HOME};
use crate::api::{AccessMode, SESSION_PATH, SandboxIntent, SandboxProfile, WorkspaceRepository, names};
use crate::cluster::Key;
use crate::cluster::pods::{self, Installation, KEEPER, SANDBOX};
use crate::provider::{CreateError, Request};
use crate::shim::Shim;
use crate::wire::run::{SESSION_VARIABLE, SHIM};

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const TERMINATION_LOG: &str = "/dev/termination-log";

/// What a Pod is made from, whether for a run or ahead of one.
struct Recipe<'a> {
    installation: &'a Installation,
    key: &'a Key,
    profile: Option<&'a SandboxProfile>,
    repository: &'a WorkspaceRepository,
    shard: u16,
    /// Relative to the volume.
    slot: String,
    intent: Option<&'a SandboxIntent>,
    session_path: Option<&'a str>,
}

pub fn sandbox(installation: &Installation, key: &Key, request: &Request) -> Result<Pod, CreateError> {
    // From status, which only the keeper writes. The annotations are the user's to edit.
    let status = request.workspace.status.as_ref();
    let slot = status.and_then(|status| status.path.as_ref()?.parent()?.file_name()?.to_str());
    let (Some(slot), Some(shard), Some(repository)) =
        (slot, status.and_then(|status| status.shard), request.repository)
    else {
        return Err(CreateError::Unavailable("The workspace's volume is not known".into()));
    };
    let (profile, intent) = (request.profile, Some(request.intent));
    let session_path = request.workspace.holder().and_then(|holder| holder.session_path.as_deref());
    let mut pod =
        Recipe { installation, key, profile, repository, shard, slot: format!("slots/{slot}"), intent, session_path }
            .pod();
    pod.metadata.merge_from(run_metadata(request));
    Ok(pod)
}

/// Its mounts follow the slot when that is renamed out of the pool.
pub fn standby(
    installation: &Installation,
    key: &Key,
    profile: &SandboxProfile,
    repository: &WorkspaceRepository,
    shard: u16,
    slot: &str,
) -> Pod {
    let mut pod = Recipe {
        installation,
        key,
        profile: Some(profile),
        repository,
        shard,
        slot: format!("pool/{slot}"),
        intent: None,
        session_path: None,
    }
    .pod();
    pod.labels_mut().insert(names::SLOT.into(), slot.into());
    pod.annotations_mut().insert(SAFE_TO_EVICT.into(), "true".into());
    pod.metadata.owner_references = profile.controller_owner_ref(&()).map(|owner| vec![owner]);
    pod
}

/// What makes a Pod one run's.
pub fn run_metadata(request: &Request) -> ObjectMeta {
    let labels = [
        (names::INTENT, &*request.identity.intent.name),
        (names::RUN, request.identity.run.as_str()),
        (names::WORKSPACE, &request.intent.spec.workspace),
    ];
    let template =
        request.profile.and_then(|profile| profile.spec.template.as_ref()?.metadata.as_ref()?.annotations.as_ref());
    let annotations = [(SAFE_TO_EVICT, "false"), ("karpenter.sh/do-not-disrupt", "true")].map(|(key, default)| {
        (key.into(), template.and_then(|given| given.get(key)).map_or(default, String::as_str).into())
    });
    ObjectMeta {
        labels: Some(labels.map(|(key, value)| (key.into(), value.into())).into()),
        annotations: Some(annotations.into()),
        finalizers: Some(vec![names::FINALIZER.into()]),
        // `kubectl drain` stops at a Pod that has no controller.
        owner_references: request.intent.controller_owner_ref(&()).map(|owner| vec![owner]),
        ..Default::default()
    }
}

impl Recipe<'_> {
    fn pod(&self) -> Pod {
        let claim = names::keeper(&self.repository.name_any(), self.shard);
        let template = self.profile.and_then(|profile| profile.spec.template.clone()).unwrap_or_default();
        let mut spec = template.spec.unwrap_or_default();
        let at = spec.containers.iter().position(|container| container.name == SANDBOX).unwrap_or_default();
        let mut main = if spec.containers.is_empty() {
            Container { name: SANDBOX.into(), ..Default::default() }
        } else {
            spec.containers.remove(at)
        };
        main.image = main.image.or(self.intent.and_then(|intent| intent.spec.image.clone()));
        let is_copied = self.intent.is_some_and(SandboxIntent::is_copied);
        if main.image.is_none() || is_copied {
            main.image.get_or_insert(self.installation.image.clone());
            let secrets =
                self.installation.image_pull_secrets.iter().map(|name| LocalObjectReference { name: name.clone() });
            spec.image_pull_secrets.get_or_insert_default().extend(secrets);
        }
        self.run_shim(&mut main);
        if is_copied {
            volumes::make_room_for_copy(&mut spec, &mut main, &self.installation.image, self.session_path());
        } else {
            volumes::mount_slot(&mut spec, &mut main, &claim, &self.slot, self.session_path());
            place(&mut spec, self.repository, &claim);
            pods::share_level(spec.security_context.get_or_insert_default(), &self.key.beside(&claim));
        }
        // As ordinary containers, sidecars would keep the Pod running after the command.
        for sidecar in std::mem::replace(&mut spec.containers, vec![main]) {
            spec.init_containers
                .get_or_insert_default()
                .push(Container { restart_policy: Some("Always".into()), ..sidecar });
        }
        secure(&mut spec);

        let ObjectMeta { labels, annotations, .. } = template.metadata.unwrap_or_default();
        let mut labels = labels.unwrap_or_default();
        labels.append(&mut self.installation.labels(SANDBOX, &self.repository.name_any()));
        labels.extend((!is_copied).then(|| (names::VOLUME.into(), claim)));
        labels.extend(self.profile.map(|profile| (names::PROFILE.into(), profile.name_any())));
        let (namespace, name) = (Some(self.key.namespace.clone()), Some(self.key.name.clone()));
        Pod {
            metadata: ObjectMeta { namespace, name, labels: Some(labels), annotations, ..Default::default() },
            spec: Some(spec),
            status: None,
        }
    }

    fn session_path(&self) -> &str {
        self.session_path.unwrap_or(SESSION_PATH)
    }

    fn run_shim(&self, main: &mut Container) {
        // The kubelet expands `$(NAME)` in arguments and variables, and `$$` is its escape.
        let literal = |text: &str| text.replace('$', "$$");
        let shim = Shim {
            slot: "/".into(),
            copy: self.intent.is_some_and(SandboxIntent::is_copied),
            run: self.intent.and_then(SandboxIntent::run),
            standby: self.intent.is_none().then(|| self.key.name.clone()),
            report: TERMINATION_LOG.into(),
            setup: self.profile.and_then(|profile| profile.spec.setup.clone()),
        };
        main.command = Some(vec![shim_path()]);
        main.args = Some(shim.arguments().iter().map(|argument| literal(&argument.to_string_lossy())).collect());
        main.working_dir = Some("/workspace".into());
        (main.termination_message_path, main.termination_message_policy) = (Some(TERMINATION_LOG.into()), None);
        main.restart_policy = None;

        let variable = |name: &str, value: String| EnvVar { name: name.into(), value: Some(value), value_from: None };
        let env = main.env.get_or_insert_default();
        // A command gets the intent's variables from the run file. A sandbox without one needs them for `kubectl exec`.
        for given in
            self.intent.filter(|intent| intent.spec.command.is_empty()).iter().flat_map(|intent| &intent.spec.env)
        {
            env.retain(|old| old.name != given.name);
            env.push(variable(&given.name, literal(&given.value)));
        }
        if !env.iter().any(|variable| variable.name == "HOME") {
            env.insert(0, variable("HOME", HOME.into()));
        }
        env.retain(|old| old.name != SESSION_VARIABLE);
        env.insert(0, variable(SESSION_VARIABLE, self.session_path().into()));
        let resources = main.resources.get_or_insert(ResourceRequirements::default());
        for (resource, amount) in [("cpu", "100m"), ("memory", "256Mi")] {
            // With a limit and no request, Kubernetes requests the limit.
            if !resources.limits.as_ref().is_some_and(|limits| limits.contains_key(resource)) {
                resources.requests.get_or_insert_default().entry(resource.into()).or_insert(Quantity(amount.into()));
            }
        }
    }
}

pub fn shim_path() -> String {
    format!("/coppice/{SHIM}")
}

fn secure(spec: &mut PodSpec) {
    spec.restart_policy = Some("Never".into());
    spec.automount_service_account_token.get_or_insert(false);
    spec.enable_service_links.get_or_insert(false);
    pods::restrict_pod(spec.security_context.get_or_insert_default());
    for main in &mut spec.containers {
        let context = main.security_context.get_or_insert_default();
        (context.run_as_user, context.run_as_group) = (None, None);
    }
    for container in spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten()) {
        pods::restrict_container(container.security_context.get_or_insert_default());
    }
}

/// Only one node can mount a ReadWriteOnce volume, and that is the keeper's.
fn place(spec: &mut PodSpec, repository: &WorkspaceRepository, claim: &str) {
    if repository.spec.storage.access_mode == AccessMode::ReadWriteOnce {
        let affinity = spec.affinity.get_or_insert_default().pod_affinity.get_or_insert_default();
        let keeper = pods::same_node_as(pods::selecting([(names::VOLUME, claim), (names::COMPONENT, KEEPER)]));
        affinity.required_during_scheduling_ignored_during_execution.get_or_insert_default().push(keeper);
        spec.tolerations.get_or_insert_default().extend(repository.spec.keeper.tolerations.iter().flatten().cloned());
    }
}
