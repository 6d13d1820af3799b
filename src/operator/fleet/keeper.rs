//! The manifests of a repository's keepers.

use std::collections::BTreeSet;

use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetSpec};
use k8s_openapi::api::core::v1::{
    Affinity, Container, ContainerPort, EnvVar, HTTPGetAction, LocalObjectReference, PersistentVolumeClaimVolumeSource,
    PodAffinity, PodAntiAffinity, PodSpec, PodTemplateSpec, Probe, ResourceRequirements, SecretVolumeSource,
    SecurityContext, ServiceAccount, Volume, VolumeMount, WeightedPodAffinityTerm,
};
use k8s_openapi::api::rbac::v1::{RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::api::ObjectMeta;

use super::metadata;
use crate::api::{AccessMode, WorkspaceRepository, names};
use crate::cluster::pods::{self, Installation, KEEPER};
use crate::cluster::{Key, health};

const VOLUME_PATH: &str = "/var/lib/coppice";

fn account_name(repository: &WorkspaceRepository) -> String {
    format!("coppice-{}-keeper", repository.name_any())
}

pub fn account(installation: &Installation, repository: &WorkspaceRepository) -> ServiceAccount {
    ServiceAccount {
        metadata: metadata(installation, KEEPER, repository, account_name(repository)),
        ..Default::default()
    }
}

pub fn binding(installation: &Installation, repository: &WorkspaceRepository) -> RoleBinding {
    let name = account_name(repository);
    RoleBinding {
        metadata: metadata(installation, KEEPER, repository, name.clone()),
        role_ref: RoleRef {
            api_group: "rbac.authorization.k8s.io".into(),
            kind: "ClusterRole".into(),
            name: installation.keeper_role.clone(),
        },
        subjects: Some(vec![Subject {
            kind: "ServiceAccount".into(),
            namespace: repository.namespace(),
            name,
            api_group: None,
        }]),
    }
}

/// A StatefulSet never runs two Pods of one name, which is what a volume with one writer needs.
pub fn stateful_set(installation: &Installation, repository: &WorkspaceRepository, shard: u16) -> StatefulSet {
    let name = names::keeper(&repository.name_any(), shard);
    let mut labels = installation.labels(KEEPER, &repository.name_any());
    labels.insert(names::VOLUME.into(), name.clone());
    let claim = Some(PersistentVolumeClaimVolumeSource { claim_name: name.clone(), read_only: None });
    let mut pod = PodSpec {
        service_account_name: Some(account_name(repository)),
        containers: vec![container(installation, repository, shard)],
        volumes: Some(vec![
            Volume { name: "volume".into(), persistent_volume_claim: claim, ..Default::default() },
            Volume { name: "tmp".into(), empty_dir: Some(Default::default()), ..Default::default() },
        ]),
        affinity: Some(affinity(repository, &name)),
        node_selector: repository.spec.keeper.node_selector.clone(),
        tolerations: repository.spec.keeper.tolerations.clone(),
        image_pull_secrets: Some(
            installation.image_pull_secrets.iter().map(|name| LocalObjectReference { name: name.clone() }).collect(),
        ),
        enable_service_links: Some(false),
        ..Default::default()
    };
    mount_secrets(&mut pod, repository);
    pods::restrict_pod(pod.security_context.get_or_insert_default());
    pods::share_level(pod.security_context.get_or_insert_default(), &Key::of(repository).beside(&name));
    let spec = StatefulSetSpec {
        replicas: Some(1),
        // Otherwise a Pod that never got ready is not replaced when its spec is corrected.
        pod_management_policy: Some("Parallel".into()),
        selector: pods::selecting([(names::VOLUME, &*name), (names::COMPONENT, KEEPER)]),
        template: PodTemplateSpec {
            metadata: Some(ObjectMeta { labels: Some(labels), ..Default::default() }),
            spec: Some(pod),
        },
        ..Default::default()
    };
    StatefulSet { metadata: metadata(installation, KEEPER, repository, name), spec: Some(spec), status: None }
}

/// Optional, so that a missing one is reported and blocks nothing else. The kubelet keeps them up to date.
fn mount_secrets(pod: &mut PodSpec, repository: &WorkspaceRepository) {
    let secrets: BTreeSet<_> = repository.spec.secrets().map(|secret| &secret.name).collect();
    for (index, secret) in secrets.into_iter().enumerate() {
        let (name, mount_path) = (format!("secret-{index}"), format!("{}/{secret}", names::SECRETS_DIR));
        let secret =
            Some(SecretVolumeSource { secret_name: Some(secret.clone()), optional: Some(true), ..Default::default() });
        pod.volumes.get_or_insert_default().push(Volume { name: name.clone(), secret, ..Default::default() });
        pod.containers[0].volume_mounts.get_or_insert_default().push(VolumeMount {
            name,
            mount_path,
            read_only: Some(true),
            ..Default::default()
        });
    }
}

fn container(installation: &Installation, repository: &WorkspaceRepository, shard: u16) -> Container {
    let probe = |period, failures| Probe {
        http_get: Some(HTTPGetAction {
            path: Some(health::PATH.into()),
            port: IntOrString::Int(health::PORT.into()),
            ..Default::default()
        }),
        period_seconds: Some(period),
        failure_threshold: Some(failures),
        timeout_seconds: Some(5),
        ..Default::default()
    };
    let mount =
        |name: &str, path: &str| VolumeMount { name: name.into(), mount_path: path.into(), ..Default::default() };
    let requests = Some([("cpu".into(), Quantity("100m".into())), ("memory".into(), Quantity("256Mi".into()))].into());
    let mut security = SecurityContext { read_only_root_filesystem: Some(true), ..Default::default() };
    pods::restrict_container(&mut security);
    Container {
        name: KEEPER.into(),
        image: Some(installation.image.clone()),
        args: Some(vec![
            KEEPER.into(),
            format!("--repository={}", repository.name_any()),
            format!("--shard={shard}"),
            format!("--volume={VOLUME_PATH}"),
        ]),
        resources: repository
            .spec
            .keeper
            .resources
            .clone()
            .or(Some(ResourceRequirements { requests, ..Default::default() })),
        // A keeper logs as its operator does.
        env: Some(
            ["RUST_LOG", pods::LOG_FORMAT]
                .map(|name| EnvVar { name: name.into(), value: std::env::var(name).ok(), value_from: None })
                .into_iter()
                .filter(|it| it.value.is_some())
                .collect(),
        ),
        ports: Some(vec![ContainerPort {
            name: Some(health::PORT_NAME.into()),
            container_port: health::PORT.into(),
            ..Default::default()
        }]),
        volume_mounts: Some(vec![mount("volume", VOLUME_PATH), mount("tmp", "/tmp")]),
        security_context: Some(security),
        startup_probe: Some(probe(1, 600)),
        liveness_probe: Some(probe(20, 6)),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Default::default()
    }
}

fn affinity(repository: &WorkspaceRepository, claim: &str) -> Affinity {
    let siblings = pods::selecting([(names::REPOSITORY, &*repository.name_any()), (names::COMPONENT, KEEPER)]);
    let apart = WeightedPodAffinityTerm { weight: 100, pod_affinity_term: pods::same_node_as(siblings) };
    // This leads a replaced keeper back to its sandboxes. With none running it goes anywhere, as it matches itself.
    let beside_sandboxes = pods::same_node_as(pods::selecting([(names::VOLUME, claim)]));
    Affinity {
        pod_anti_affinity: Some(PodAntiAffinity {
            preferred_during_scheduling_ignored_during_execution: Some(vec![apart]),
            ..Default::default()
        }),
        pod_affinity: (repository.spec.storage.access_mode == AccessMode::ReadWriteOnce).then(|| PodAffinity {
            required_during_scheduling_ignored_during_execution: Some(vec![beside_sandboxes]),
            ..Default::default()
        }),
        node_affinity: None,
    }
}
