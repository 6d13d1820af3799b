//! Network policies for sandboxes. Policies add up, so one denies everything and the others allow.

use k8s_openapi::api::networking::v1::{
    IPBlock, NetworkPolicy, NetworkPolicyEgressRule, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};

use super::metadata;
use crate::api::{SandboxProfile, WorkspaceRepository, names};
use crate::cluster::pods::{Installation, SANDBOX, selecting};

/// Private, carrier-grade and link-local ranges, the last of which has clouds' metadata services. Azure has one more.
const NOT_PUBLIC: [(&str, &[&str]); 2] = [
    (
        "0.0.0.0/0",
        &["10.0.0.0/8", "100.64.0.0/10", "168.63.129.16/32", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"],
    ),
    ("::/0", &["fc00::/7", "fe80::/10"]),
];

/// The first stays in force for a running sandbox whose profile is deleted.
pub fn defaults(installation: &Installation, repository: &WorkspaceRepository) -> [NetworkPolicy; 2] {
    let name = repository.name_any();
    let all = selecting([(names::COMPONENT, SANDBOX), (names::REPOSITORY, &*name)]);
    let no_profile =
        LabelSelectorRequirement { key: names::PROFILE.into(), operator: "DoesNotExist".into(), values: None };
    let plain = LabelSelector { match_expressions: Some(vec![no_profile]), ..all.clone() };
    [("deny", all, NetworkPolicySpec::default()), ("public", plain, public())].map(|(suffix, pods, spec)| {
        policy(metadata(installation, SANDBOX, repository, format!("coppice-{name}-{suffix}")), pods, spec)
    })
}

pub fn of_profile(profile: &SandboxProfile) -> NetworkPolicy {
    let name = profile.name_any();
    let metadata = ObjectMeta {
        namespace: profile.namespace(),
        name: Some(format!("coppice-{name}-profile")),
        labels: Some([(names::MANAGED_BY.into(), names::MANAGER.into())].into()),
        owner_references: profile.owner_ref(&()).map(|owner| vec![owner]),
        ..Default::default()
    };
    let pods = selecting([(names::COMPONENT, SANDBOX), (names::PROFILE, &*name)]);
    policy(
        metadata,
        pods,
        profile.spec.network_policy.clone().filter(|given| *given != Default::default()).unwrap_or_else(public),
    )
}

fn policy(metadata: ObjectMeta, pods: LabelSelector, spec: NetworkPolicySpec) -> NetworkPolicy {
    let policy_types = Some(vec!["Ingress".into(), "Egress".into()]);
    NetworkPolicy { metadata, spec: Some(NetworkPolicySpec { pod_selector: pods.into(), policy_types, ..spec }) }
}

fn public() -> NetworkPolicySpec {
    let dns = ["UDP", "TCP"].map(|protocol| NetworkPolicyPort {
        port: Some(IntOrString::Int(53)),
        protocol: Some(protocol.into()),
        end_port: None,
    });
    let addresses = NOT_PUBLIC.map(|(all, except)| NetworkPolicyPeer {
        ip_block: Some(IPBlock {
            cidr: all.into(),
            except: Some(except.iter().map(|range| (*range).into()).collect()),
        }),
        ..Default::default()
    });
    let egress = vec![
        NetworkPolicyEgressRule { ports: Some(dns.into()), to: None },
        NetworkPolicyEgressRule { ports: None, to: Some(addresses.into()) },
    ];
    NetworkPolicySpec { egress: Some(egress), ..Default::default() }
}
