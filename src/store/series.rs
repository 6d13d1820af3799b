//! The checkpoints of one thing. Batches are written first, and one create-only manifest makes them current.

use std::collections::BTreeMap;
use std::io::{self, Read};

use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use parking_lot::Mutex;

use super::manifest::{Batch, Content, Manifest, Record};
use super::tree::Item;
use super::unpack::{Unpacker, write_file};
use super::{Error, Limits, Result, Store, Tree, batch};

const REQUESTS_AT_ONCE: usize = 4;
const MANIFEST: &str = "manifest";

/// One writer at a time. A second is detected, and changes nothing.
pub struct Series<'a> {
    pub(super) store: &'a Store,
    pub(super) id: String,
}

/// Every name starts with its generation.
fn generation_of(name: &str) -> Option<u64> {
    name.split_once('.')?.0.parse().ok()
}

fn manifest_name(generation: u64) -> String {
    format!("{generation:012}.{MANIFEST}")
}

pub(super) fn latest(names: &[String]) -> Option<u64> {
    names.iter().filter(|name| name.ends_with(MANIFEST)).filter_map(|name| generation_of(name)).max()
}

impl Series<'_> {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn current(&self) -> Result<Option<Manifest>> {
        let Some(name) = latest(&self.names()?).map(manifest_name) else { return Ok(None) };
        let mut json = Vec::new();
        self.store.open(&self.path(&name), &self.binding(&name, ""))?.read_to_end(&mut json)?;
        serde_json::from_slice(&json).map_err(|error| Error::Damaged(error.to_string()))
    }

    /// Whether a checkpoint is one that the volume neither wrote nor took in.
    pub fn is_ahead(&self, generation: u64) -> Result<bool> {
        Ok(self.seen()?.is_some_and(|seen| seen < generation))
    }

    /// The volume answers for this checkpoint from here on, and so may replace it.
    pub fn acknowledge(&self, manifest: &Manifest) -> Result<()> {
        Ok(self.store.ledger.iter().try_for_each(|ledger| ledger.advance(&self.id, manifest.generation))?)
    }

    fn seen(&self) -> io::Result<Option<u64>> {
        self.store.ledger.as_ref().map(|ledger| ledger.generation(&self.id)).transpose()
    }

    /// Never one that the volume has used, even in another store, since an older copy of it may know that one.
    fn generation_after(&self, current: u64) -> Result<u64> {
        let seen = self.seen()?.unwrap_or(current);
        if seen < current { Err(Error::Ahead) } else { Ok(seen + 1) }
    }

    /// Makes `tree` current, writing only what the current checkpoint lacks.
    pub fn checkpoint(&self, tree: &Tree, identity: &str, about: serde_json::Value) -> Result<Manifest> {
        let previous = self.current()?.unwrap_or_default();
        if previous.generation > 0 && previous.identity != identity {
            return Err(Error::Refused("the store has a checkpoint of another identity under this name".into()));
        }
        let (generation, mut records) =
            (self.generation_after(previous.generation)?, batch::carry_over(tree, &previous)?);
        let written = Mutex::new(previous.batches.clone());
        let write = |batch| {
            let (name, batch) = self.write_batch(generation, identity, batch)?;
            written.lock().insert(name, batch);
            Ok(())
        };
        // A large one uploads several parts at once by itself.
        let is_large = |batch: &Vec<(&mut Record, &Item)>| batch[0].0.kind.size() > 8 * batch::MAX_BYTES;
        let (large, small): (Vec<_>, Vec<_>) = batch::group(&mut records, tree).into_iter().partition(is_large);
        in_parallel(small, write)?;
        large.into_iter().try_for_each(write)?;

        let written = written.into_inner();
        let used = records.iter().filter_map(|record| written.get_key_value(&record.content.as_ref()?.batch));
        let batches = used.map(|(name, batch)| (name.clone(), batch.clone())).collect();
        let next =
            Manifest { generation, identity: identity.into(), about, key: self.store.key_id(), batches, records };
        if next.restores_like(&previous) { self.sweep(&previous).map(|()| previous) } else { self.commit(next) }
    }

    fn write_batch(
        &self,
        generation: u64,
        identity: &str,
        records: Vec<(&mut Record, &Item)>,
    ) -> Result<(String, Batch)> {
        let (name, bytes) = (batch_name(generation), records.iter().map(|(record, _)| record.kind.size()).sum());
        self.store.create(&self.path(&name), &self.binding(&name, identity), Some(bytes), |out| {
            let mut offset = 0;
            for (record, item) in records {
                record.content = Some(Content { sha256: item.copy_to(out)?, batch: name.clone(), offset });
                offset += record.kind.size();
            }
            Ok(())
        })?;
        Ok((name, Batch { key: self.store.key_id(), bytes }))
    }

    fn commit(&self, manifest: Manifest) -> Result<Manifest> {
        self.acknowledge(&manifest)?;
        let name = manifest_name(manifest.generation);
        let json = serde_json::to_vec(&manifest).map_err(io::Error::from)?;
        self.store.create(&self.path(&name), &self.binding(&name, ""), None, |out| Ok(out.write_all(&json)?))?;
        self.sweep(&manifest).map(|()| manifest)
    }

    /// Removes what `current` has superseded, and what failed tries left. A later generation's batches stay.
    fn sweep(&self, current: &Manifest) -> Result<()> {
        let (mut names, own) = (self.names()?, manifest_name(current.generation));
        // A writer that slept through two commits would find its manifest's name free again.
        if latest(&names) != Some(current.generation) {
            return Err(Error::Conflict);
        }
        names.retain(|name| {
            *name != own && !current.batches.contains_key(name) && generation_of(name) <= Some(current.generation)
        });
        self.delete(names)
    }

    /// Writes a checkpoint's files into a new directory.
    pub fn restore(&self, manifest: &Manifest, dir: &std::path::Path) -> Result<()> {
        let (mut unpacker, mut batches) = (Unpacker::new(dir, Limits::WORKSPACE)?, BTreeMap::<_, Vec<_>>::new());
        for record in &manifest.records {
            let place = unpacker.admit(record.path(), &record.kind)?;
            if let Some(content) = &record.content {
                batches.entry(&content.batch).or_default().push((content.offset, &record.kind, place));
            }
        }
        in_parallel(batches.into_iter().collect(), |(name, mut files)| {
            let (mut batch, mut at) = (self.store.open(&self.path(name), &self.binding(name, &manifest.identity))?, 0);
            files.sort_by_key(|(offset, kind, _)| (*offset, kind.size()));
            for (offset, kind, place) in files {
                io::copy(&mut (&mut batch).take(offset.saturating_sub(at)), &mut io::sink())?;
                write_file(&place, kind, &mut batch)?;
                at = offset + kind.size();
            }
            Ok(io::copy(&mut batch, &mut io::sink()).map(drop)?)
        })?;
        unpacker.finish()
    }

    /// Encrypts anew whatever is under an old key.
    pub fn reseal(&self) -> Result<()> {
        let Some(mut manifest) = self.current()? else { return Ok(()) };
        let (key, identity) = (self.store.key_id(), manifest.identity.clone());
        let stale: Vec<_> = manifest.batches.extract_if(.., |_, batch| batch.key != key).collect();
        if stale.is_empty() && manifest.key == key {
            return self.sweep(&manifest);
        }
        (manifest.generation, manifest.key) = (self.generation_after(manifest.generation)?, key.clone());
        let mut renamed = BTreeMap::new();
        for (old, Batch { bytes, .. }) in stale {
            let (new, mut plain) =
                (batch_name(manifest.generation), self.store.open(&self.path(&old), &self.binding(&old, &identity))?);
            let copy = |out: &mut dyn io::Write| Ok(io::copy(&mut plain, out).map(drop)?);
            self.store.create(&self.path(&new), &self.binding(&new, &identity), Some(bytes), copy)?;
            manifest.batches.insert(new.clone(), Batch { key: key.clone(), bytes });
            renamed.insert(old, new);
        }
        for content in manifest.records.iter_mut().filter_map(|record| record.content.as_mut()) {
            content.batch = renamed.get(&content.batch).unwrap_or(&content.batch).clone();
        }
        self.commit(manifest).map(drop)
    }

    /// Refuses a series that is ahead.
    pub fn retire(&self) -> Result<()> {
        if self.is_ahead(latest(&self.names()?).unwrap_or_default())? { Err(Error::Ahead) } else { self.remove() }
    }

    /// Manifests go first and oldest first, so that no part is ever taken for a whole.
    pub fn remove(&self) -> Result<()> {
        let (mut manifests, batches): (Vec<_>, _) =
            self.names()?.into_iter().partition(|name| name.ends_with(MANIFEST));
        manifests.sort();
        manifests.into_iter().try_for_each(|name| self.delete(vec![name]))?;
        self.delete(batches)?;
        Ok(self.store.ledger.iter().try_for_each(|ledger| ledger.forget(&self.id))?)
    }

    fn names(&self) -> Result<Vec<String>> {
        let listing = self.store.objects.list(Some(&self.store.root.clone().join(&*self.id)));
        let names = listing.map_ok(|object| object.location.filename().unwrap_or_default().to_owned());
        Ok(self.store.runtime.block_on(names.try_collect())?)
    }

    fn delete(&self, names: Vec<String>) -> Result<()> {
        let paths: Vec<_> = names.iter().map(|name| Ok(self.path(name))).collect();
        let deleted = self.store.objects.delete_stream(futures::stream::iter(paths).boxed());
        Ok(self.store.runtime.block_on(deleted.try_for_each(async |_| Ok(())))?)
    }

    fn path(&self, name: &str) -> Path {
        self.store.root.clone().join(&*self.id).join(name)
    }

    /// Leaves out the URL's prefix, so that a backup can be copied to another place.
    fn binding(&self, name: &str, identity: &str) -> String {
        format!("{}/{}/{name}/{identity}", self.store.root.filename().unwrap_or_default(), self.id)
    }
}

fn batch_name(generation: u64) -> String {
    format!("{generation:012}.{:032x}", fastrand::u128(..))
}

/// On threads of its own, since they mostly wait. The first failure stops what has not begun.
fn in_parallel<T: Send>(jobs: Vec<T>, work: impl Fn(T) -> Result<()> + Sync) -> Result<()> {
    let (threads, jobs) = (jobs.len().min(REQUESTS_AT_ONCE), Mutex::new(jobs.into_iter()));
    let next = || jobs.lock().next();
    let serve = || std::iter::from_fn(next).try_for_each(&work).inspect_err(|_| jobs.lock().by_ref().for_each(drop));
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(serve)).collect();
        let joined = |other: std::thread::ScopedJoinHandle<_>| {
            other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        serve().and(others.into_iter().try_for_each(joined))
    })
}
