//! Settles records whose owner is proven gone. Each kind of record says how; none checks liveness itself.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Serialize;

use super::{Everything, Operator};
use crate::api::{AgentSession, Aspect, Creation, IntentStatus, Owner, SandboxIntent, names};
use crate::cluster::evidence::Prover;
use crate::cluster::metrics::METRICS;
use crate::cluster::{self, Cluster, Key, Next, World};
use crate::rules::proof::{Gone, Proof};

const PAUSE: Duration = Duration::from_secs(2);

/// The objects that records are kept on.
pub struct Records {
    pub intents: Vec<Arc<SandboxIntent>>,
    pub sessions: Vec<Arc<AgentSession>>,
}

/// Something in progress that a process owns.
#[async_trait]
trait RecordKind: Sync {
    fn name(&self) -> &'static str;

    fn in_progress(&self, records: &Records) -> Vec<(Key, Owner)>;

    /// Does nothing unless the record is still in progress, and still `owner`'s.
    async fn settle(&self, world: &World, key: &Key, owner: &Owner, how: Gone) -> cluster::Result<()>;
}

const KINDS: [&dyn RecordKind; 2] = [&Creations, &Imports];

#[derive(Serialize)]
pub struct Finding {
    #[serde(skip)]
    record: &'static dyn RecordKind,
    pub kind: &'static str,
    #[serde(flatten)]
    pub key: Key,
    pub owner: Owner,
    #[serde(flatten)]
    pub proof: Proof,
}

/// Proves the owner of every record in progress, and changes nothing.
pub async fn survey(cluster: &Cluster, records: &Records, observer: &Owner) -> Vec<Finding> {
    let (mut prover, mut findings) = (Prover::new(cluster, observer), Vec::new());
    for record in KINDS {
        for (key, owner) in record.in_progress(records) {
            findings.push(Finding { record, kind: record.name(), proof: prover.prove(&owner).await, key, owner });
        }
    }
    findings
}

pub(super) async fn settle(operator: Arc<Operator>, _: Everything) -> cluster::Result<Next> {
    let findings = survey(
        &operator.world.cluster,
        &Records { intents: operator.world.intents.all(), sessions: operator.world.sessions.all() },
        &operator.me,
    )
    .await;
    for finding in &findings {
        if let Proof::Gone(how) = finding.proof {
            // One record that cannot be written does not hold up the others.
            if let Err(error) = finding.record.settle(&operator.world, &finding.key, &finding.owner, how).await {
                tracing::debug!(object = %finding.key, %error, "a record was not settled");
            }
            operator.intents.wake(finding.key.clone());
        }
    }
    // Sleeping here, and not in the queue, keeps many waiting intents from starting a survey each.
    let others = findings.iter().any(|finding| finding.owner != operator.me);
    if others {
        tokio::time::sleep(PAUSE).await;
    }
    Ok(if others { Next::NOW } else { Next::Idle })
}

/// A call to a provider whose outcome is not recorded yet.
struct Creations;

fn creator(status: &IntentStatus) -> Option<&Owner> {
    let in_progress = |made: &&Creation| status.sandbox.is_none() && status.ending.is_none() && made.refusal.is_none();
    status.creation.as_ref().filter(|made| in_progress(made) && !made.creator_gone).map(|made| &made.creator)
}

fn note_creator_lost(status: &mut IntentStatus, how: Gone) {
    if let Some(made) = &mut status.creation {
        made.creator_gone = true;
        METRICS.settlements.count(how);
        let message = format!(
            "The process that was creating the sandbox is gone: {}. Coppice carries on from its record.",
            made.creator
        );
        status.conditions.set(Aspect::CreatorLost, true, &format!("{how:?}"), &message);
    }
}

/// For a sandbox that is found before the survey gets to its creator, and would otherwise be adopted with no trace.
pub(super) async fn settle_before_adoption(operator: &Operator, status: &mut IntentStatus) {
    if let Some(creator) = creator(status)
        && let Proof::Gone(how) = Prover::new(&operator.world.cluster, &operator.me).prove(creator).await
    {
        note_creator_lost(status, how);
    }
}

#[async_trait]
impl RecordKind for Creations {
    fn name(&self) -> &'static str {
        "creation"
    }

    fn in_progress(&self, records: &Records) -> Vec<(Key, Owner)> {
        records
            .intents
            .iter()
            .filter_map(|intent| Some((Key::of(&**intent), creator(intent.status.as_ref()?)?.clone())))
            .collect()
    }

    async fn settle(&self, world: &World, key: &Key, owner: &Owner, how: Gone) -> cluster::Result<()> {
        let Some(intent) = world.intents.get(key) else { return Ok(()) };
        let mut status = intent.status.clone().unwrap_or_default();
        if creator(&status) == Some(owner) {
            note_creator_lost(&mut status, how);
            world.intents.write_status(&intent, status).await?;
        }

        Ok(())
    }
}

/// An import that has claimed a session. Nothing of it shows before its one commit, so there is nothing to undo.
struct Imports;

#[async_trait]
impl RecordKind for Imports {
    fn name(&self) -> &'static str {
        "import"
    }

    fn in_progress(&self, records: &Records) -> Vec<(Key, Owner)> {
        records.sessions.iter().filter_map(|session| Some((Key::of(&**session), session.importer()?))).collect()
    }

    async fn settle(&self, world: &World, key: &Key, owner: &Owner, how: Gone) -> cluster::Result<()> {
        if let Some(session) = world.sessions.get(key).filter(|session| session.importer().as_ref() == Some(owner)) {
            // Not through the cache, so that a keeper in this process hears of it.
            world.cluster.annotate(&*session, names::IMPORTER, None).await?;
            METRICS.settlements.count(how);
            let note = format!("The importer, {owner}, is gone: {how:?}. Run the import again.");
            world.cluster.announce(&*session, true, "ImporterLost", &note);
        }
        Ok(())
    }
}
