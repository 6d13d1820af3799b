//! How much space a volume has left, and the reserve that lets a full one be cleaned up.

use std::fs::{self, File};
use std::io;

use rustix::fs::StatVfs;

use super::{Result, Volume};
use crate::files::present;
use crate::git::Footprint;

const RESERVE: &str = "reserve";
const MAX_RESERVE_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Room {
    /// Below the mark. Spares are dropped, and new workspaces are refused.
    Short,
    /// No more spares are made.
    Enough,
    /// Over three times the mark.
    Ample,
}

impl Volume {
    /// What would be left after `more` is taken.
    pub fn room(&self, more: Footprint) -> Result<Room> {
        let space = self.space()?;
        let has = |marks: u64| {
            // A file system that makes inodes as it goes reports none.
            let inodes =
                space.f_files == 0 || space.f_favail >= more.inodes + marks * (space.f_files / 50).min(100_000);
            inodes && space.f_bavail * space.f_frsize >= more.bytes + marks * mark(&space)
        };
        Ok(if has(3) {
            Room::Ample
        } else if has(1) {
            Room::Enough
        } else {
            Room::Short
        })
    }

    pub fn free_bytes(&self) -> Result<u64> {
        self.space().map(|space| space.f_bavail * space.f_frsize)
    }

    fn space(&self) -> Result<StatVfs> {
        Ok(rustix::fs::statvfs(self.root()).map_err(io::Error::from)?)
    }

    pub fn used_percent(&self) -> Result<u8> {
        let space = self.space()?;
        let used = space.f_blocks.saturating_sub(space.f_bfree);
        Ok((used * 100 / (used + space.f_bavail).max(1)) as u8)
    }

    /// Sets space aside while there is some.
    pub fn fill_reserve(&self) -> Result<()> {
        let path = self.root().join(RESERVE);
        if !path.try_exists()? && self.room(Footprint::default())? == Room::Ample {
            let size = (mark(&self.space()?) / 2).min(MAX_RESERVE_BYTES);
            // Not every file system can, and then there is no reserve.
            rustix::fs::fallocate(File::create(path)?, rustix::fs::FallocateFlags::empty(), 0, size).ok();
        }
        Ok(())
    }

    /// Keeping a branch and slimming a rescue both write a little before they free a lot.
    pub fn spend_reserve_if_short(&self) -> Result<()> {
        if self.room(Footprint::default())? == Room::Short {
            present(fs::remove_file(self.root().join(RESERVE)))?;
        }
        Ok(())
    }
}

/// A twentieth of the volume, and at most 1 GiB.
fn mark(space: &StatVfs) -> u64 {
    (space.f_blocks * space.f_frsize / 20).min(1 << 30)
}
