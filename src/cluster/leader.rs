//! Leader election on a Lease, by compare-and-swap.
//!
//! A leader gives up `RENEW_DEADLINE` after it sent its last good renewal. A successor waits until it has seen the
//! same Lease for the longer `LEASE_DURATION`. Each uses its own monotonic clock, so no two clocks need agree.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::holds::holder;
use super::{Cluster, Key};

const LEASE_DURATION: Duration = Duration::from_secs(15);
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
const CALL_LIMIT: Duration = Duration::from_secs(4);

pub struct Leadership {
    api: Api<Lease>,
    name: String,
    identity: String,
    renewed: Instant,
}

impl Leadership {
    /// Waits for as long as another leads.
    pub async fn acquire(cluster: &Cluster, lease: &Key) -> Self {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        // A restarted container is a new candidate.
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        let mut this =
            Self { api: cluster.api(&lease.namespace), name: lease.name.clone(), identity, renewed: Instant::now() };
        let mut unchanged = (None, Instant::now());
        loop {
            let mut expired = |lease: &Lease| {
                if unchanged.0 != lease.metadata.resource_version {
                    unchanged = (lease.metadata.resource_version.clone(), Instant::now());
                }
                holder(lease).is_none() || unchanged.1.elapsed() > LEASE_DURATION
            };
            if this.claim(&mut expired).await == Some(true) {
                return this;
            }
            sleep(RETRY).await;
        }
    }

    /// Returns when the lead is lost. The caller must then stop acting at once.
    pub async fn keep(&mut self) {
        loop {
            let deadline = self.renewed + RENEW_DEADLINE;
            let renewal = async {
                sleep(RETRY).await;
                self.claim(&mut |_| false).await
            };
            if let Err(_) | Ok(Some(false)) = timeout_at(deadline, renewal).await {
                return;
            }
        }
    }

    /// Spares the successor its wait. Call it only after the last write.
    pub async fn release(self) {
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            if holder(&lease) == Some(&self.identity) {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.api.replace(&self.name, &PostParams::default(), &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        timeout(CALL_LIMIT, release).await.ok();
    }

    /// Whether this process leads; `None` if that could not be found out.
    async fn claim(&mut self, may_take: &mut impl FnMut(&Lease) -> bool) -> Option<bool> {
        let (sent, now) = (Instant::now(), Some(MicroTime(Timestamp::now())));
        let mut spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_DURATION.as_secs() as i32),
            acquire_time: now.clone(),
            renew_time: now,
            ..Default::default()
        };
        let claim = async {
            let Some(lease) = self.api.get_opt(&self.name).await? else {
                let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
                return self
                    .api
                    .create(&PostParams::default(), &Lease { metadata, spec: Some(spec) })
                    .await
                    .map(|_| true);
            };
            if holder(&lease) == Some(&self.identity) {
                spec.acquire_time = lease.spec.as_ref().and_then(|spec| spec.acquire_time.clone());
            } else if !may_take(&lease) {
                return Ok(false);
            }
            self.api
                .replace(&self.name, &PostParams::default(), &Lease { spec: Some(spec), ..lease })
                .await
                .map(|_| true)
        };
        let leads = timeout(CALL_LIMIT, claim)
            .await
            .ok()?
            .inspect_err(|error| tracing::warn!(%error, "leader election failed"))
            .ok()?;
        if leads {
            self.renewed = sent;
        }
        Some(leads)
    }
}
