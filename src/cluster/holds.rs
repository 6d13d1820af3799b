//! One Lease for each branch: which workspace holds it, and which shard keeps it. A hold never expires.

use std::sync::Arc;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kube::ResourceExt;
use kube::api::ObjectMeta;

use super::{Key, Result, World};
use crate::api::{BranchName, names};
use crate::rules::branch::Availability;

const COMPONENT: &str = "branch";

pub fn selector() -> String {
    super::selector(COMPONENT)
}

pub fn holder(lease: &Lease) -> Option<&String> {
    lease.spec.as_ref()?.holder_identity.as_ref()
}

pub fn shard(lease: &Lease) -> Option<u16> {
    lease.annotations().get(names::SHARD)?.parse().ok()
}

pub fn branch(lease: &Lease) -> Option<BranchName> {
    lease.annotations().get(names::BRANCH)?.parse().ok()
}

fn key(repository: &Key, branch: &BranchName) -> Key {
    repository.beside(&format!("coppice-branch-{}", names::digest([&repository.name, branch.as_str()])))
}

pub fn shard_of(world: &World, repository: &Key, branch: &BranchName) -> Option<u16> {
    shard(&*world.holds.get(&key(repository, branch))?)
}

/// The holds of one shard.
pub struct Holds<'a> {
    pub world: &'a World,
    pub repository: &'a Key,
    pub shard: u16,
}

impl Holds<'_> {
    pub fn availability(&self, branch: &BranchName, workspace: &str) -> Availability {
        self.availability_in(self.world.holds.get(&key(self.repository, branch)).as_deref(), workspace)
    }

    fn availability_in(&self, lease: Option<&Lease>, workspace: &str) -> Availability {
        match (lease.and_then(holder), lease.and_then(shard)) {
            (Some(holder), _) if holder != workspace => Availability::HeldBy(holder.clone()),
            (_, Some(shard)) if shard != self.shard => Availability::KeptOnShard(shard),
            _ => Availability::Free,
        }
    }

    /// `Free` means that `workspace` now holds the branch. Losing a race is a conflict, and the next pass sees why.
    pub async fn take(&self, branch: &BranchName, workspace: &str) -> Result<Availability> {
        let lease = self.world.holds.get(&key(self.repository, branch));
        let availability = self.availability_in(lease.as_deref(), workspace);
        match lease {
            None => drop(self.world.holds.create(&self.lease(branch, Some(workspace))).await?),
            Some(lease) if availability == Availability::Free && holder(&lease).is_none() => {
                self.set_holder(&lease, Some(workspace)).await?;
            }
            Some(_) => {}
        }
        Ok(availability)
    }

    /// Puts back a Lease that the cluster lost, from what the volume knows.
    pub async fn restore(&self, branch: &BranchName, workspace: Option<&str>) -> Result<()> {
        if self.world.holds.get(&key(self.repository, branch)).is_none() {
            self.world.holds.create(&self.lease(branch, workspace)).await?;
        }
        Ok(())
    }

    pub fn held_by(&self, workspace: &str) -> Vec<Arc<Lease>> {
        let mut leases = self.world.holds.group(&self.repository.beside(workspace));
        leases.retain(|lease| {
            super::repository_of(&**lease).as_ref() == Some(self.repository) && shard(lease) == Some(self.shard)
        });
        leases
    }

    /// The Lease of a kept branch stays, to lead the next workspace to this shard.
    pub async fn release(&self, lease: &Lease, kept: bool) -> Result<()> {
        if kept {
            return self.set_holder(lease, None).await;
        }
        self.world.cluster.delete_unchanged(lease).await?;
        self.world.holds.deleted(lease);
        Ok(())
    }

    async fn set_holder(&self, lease: &Lease, workspace: Option<&str>) -> Result<()> {
        self.world.holds.update(&Lease { spec: Some(spec(workspace)), ..lease.clone() }).await.map(drop)
    }

    fn lease(&self, branch: &BranchName, workspace: Option<&str>) -> Lease {
        let Key { namespace, name } = key(self.repository, branch);
        let annotations = [(names::BRANCH.into(), branch.to_string()), (names::SHARD.into(), self.shard.to_string())];
        let metadata = ObjectMeta {
            namespace: Some(namespace),
            name: Some(name),
            labels: Some(super::labels(COMPONENT, &self.repository.name)),
            annotations: Some(annotations.into()),
            ..Default::default()
        };
        Lease { metadata, spec: Some(spec(workspace)) }
    }
}

fn spec(workspace: Option<&str>) -> LeaseSpec {
    LeaseSpec { holder_identity: workspace.map(Into::into), ..Default::default() }
}
