//! Worktrees that nobody has been given yet. All of `pool/` may be thrown away at any time.

use std::fs;

use serde::{Deserialize, Serialize};

use super::{Record, Result, Slot, Volume};
use crate::api::{CommitId, ProfileRevision};
use crate::files::{present, rename_durably};
use crate::git::Recipe;

const SEAL: &str = "spare.json";
/// The one that others are copied from. It is never handed out.
pub const PRISTINE: &str = "pristine";

#[derive(Clone, Debug)]
pub struct Spare {
    pub slot: Slot,
    pub commit: CommitId,
    pub recipe: Recipe,
    /// Set for one that a warm sandbox of this profile has, and so may have changed.
    pub profile: Option<ProfileRevision>,
}

/// Says that a spare is complete. Its files were never flushed, so that holds only within one epoch of the volume.
#[derive(Serialize, Deserialize)]
struct Seal {
    epoch: String,
    commit: CommitId,
    recipe: Recipe,
    profile: Option<ProfileRevision>,
}

impl Spare {
    /// Git2, which moves the worktrees that a sandbox has had, knows nothing of sparse checkouts.
    pub fn can_reach(&self, commit: &CommitId) -> bool {
        self.commit == *commit || self.profile.is_none() || self.recipe.sparse.is_empty()
    }

    pub fn seal(&self, volume: &Volume) -> Result<()> {
        let seal = Seal {
            epoch: volume.epoch().into(),
            commit: self.commit.clone(),
            recipe: self.recipe.clone(),
            profile: self.profile.clone(),
        };
        Ok(fs::write(self.slot.dir().join(SEAL), serde_json::json!(seal).to_string())?)
    }

    /// Comes before any change to the spare.
    pub fn unseal(&self) -> Result<()> {
        Ok(present(fs::remove_file(self.slot.dir().join(SEAL))).map(drop)?)
    }
}

impl Volume {
    /// The complete spares. The others are discarded.
    pub fn spares(&self) -> Result<Vec<Spare>> {
        let mut spares = Vec::new();
        for slot in self.list("pool")? {
            let seal = fs::read(slot.dir().join(SEAL)).ok().and_then(|json| serde_json::from_slice::<Seal>(&json).ok());
            match seal.filter(|seal| seal.epoch == self.epoch()) {
                Some(Seal { commit, recipe, profile, .. }) => spares.push(Spare { slot, commit, recipe, profile }),
                None => self.discard(slot.dir())?,
            }
        }
        Ok(spares)
    }

    /// A place in the pool, under a new ID unless one is given.
    pub fn place_in_pool(&self, id: Option<&str>) -> Slot {
        self.slot_in("pool", id.map_or_else(|| format!("{:016x}", fastrand::u64(..)), Into::into))
    }

    /// What a place in the pool becomes once it is given out.
    pub fn promoted(&self, slot: &Slot) -> Slot {
        self.slot_in("slots", slot.id().into())
    }

    /// Makes an unsealed spare a workspace's slot, in one step.
    pub fn promote(&self, spare: &Slot, record: &Record) -> Result<Slot> {
        let slot = self.promoted(spare);
        spare.save(record)?;
        rename_durably(spare.dir(), slot.dir())?;
        Ok(slot)
    }
}
