//! Decides which records a checkpoint has to write, and in which batches.

use std::collections::HashMap;
use std::io;
use std::os::unix::ffi::OsStrExt;

use k8s_openapi::ByteString;

use super::manifest::{Manifest, Record};
use super::tree::{Item, Kind};
use super::{Result, Tree};

const MAX_RECORDS: usize = 64;
pub const MAX_BYTES: u64 = 512 << 10;

/// A record for each item. One that `previous` has already keeps its place, and the other files have no content yet.
pub fn carry_over(tree: &Tree, previous: &Manifest) -> Result<Vec<Record>> {
    let known: HashMap<_, _> = previous.records.iter().map(|record| (record.path(), record)).collect();
    let mut records = Vec::with_capacity(tree.items.len());
    for (path, item) in &tree.items {
        let (stamp, old) = (item.stamp(), known.get(&**path).filter(|old| old.kind.size() == item.kind.size()));
        let content = match old.and_then(|old| Some((old.content.as_ref()?, old.stamp))) {
            _ if !matches!(item.kind, Kind::File { .. }) => None,
            Some((content, was)) if was.is_some() && was == stamp => Some(content),
            Some((content, _)) if item.copy_to(&mut io::sink())? == content.sha256 => Some(content),
            _ => None,
        };
        let path = ByteString(path.as_os_str().as_bytes().into());
        records.push(Record { path, kind: item.kind.clone(), content: content.cloned(), stamp });
    }
    abandon_hollow_batches(&mut records, previous);
    Ok(records)
}

/// A few unchanged bytes must not keep many superseded ones in the store for good.
fn abandon_hollow_batches(records: &mut [Record], previous: &Manifest) {
    let mut live = HashMap::<String, u64>::new();
    for record in &*records {
        if let Some(content) = &record.content {
            *live.entry(content.batch.clone()).or_default() += record.kind.size();
        }
    }
    let is_hollow = |name: &String| {
        previous
            .batches
            .get(name)
            .is_none_or(|batch| batch.bytes - live[name].min(batch.bytes) > (7 * live[name]).max(MAX_BYTES / 8))
    };
    for record in records {
        record.content.take_if(|content| is_hollow(&content.batch));
    }
}

/// The records that lack their content, in batches. One that is larger than a batch stands alone.
pub fn group<'a>(records: &'a mut [Record], tree: &'a Tree) -> Vec<Vec<(&'a mut Record, &'a Item)>> {
    let (mut batches, mut open, mut bytes) = (Vec::new(), Vec::new(), 0);
    for (record, item) in records.iter_mut().zip(tree.items.values()) {
        let size = record.kind.size();
        if record.content.is_some() || !matches!(record.kind, Kind::File { .. }) {
            continue;
        } else if size > MAX_BYTES {
            batches.push(vec![(record, item)]);
            continue;
        } else if open.len() == MAX_RECORDS || bytes + size > MAX_BYTES {
            batches.push(std::mem::take(&mut open));
            bytes = 0;
        }
        bytes += size;
        open.push((record, item));
    }
    batches.extend((!open.is_empty()).then_some(open));
    batches
}
