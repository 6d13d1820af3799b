//! Remembers whether a profile's `setup` has run in this workspace, with these inputs.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::api::{Setup, names};
use crate::files::present;
use crate::wire::run::STATE_DIR;

pub struct Memo<'a> {
    pub setup: &'a Setup,
    pub slot: &'a Path,
}

impl Memo<'_> {
    pub fn is_current(&self) -> io::Result<bool> {
        Ok(present(fs::read_to_string(self.path()))? == Some(self.digest()?))
    }

    /// A set-up that is cut short may leave anything, so the note goes before it starts.
    pub fn forget(&self) -> io::Result<()> {
        present(fs::remove_file(self.path())).map(drop)
    }

    /// Looks at the inputs anew, since the set-up may have rewritten them.
    pub fn remember(&self) -> io::Result<()> {
        fs::write(self.path(), self.digest()?)
    }

    fn path(&self) -> PathBuf {
        self.slot.join(STATE_DIR).join("setup")
    }

    fn digest(&self) -> io::Result<String> {
        let files = self.slot.join("workspace");
        let mut parts = self.setup.command.clone();
        for input in self.setup.inputs.iter().map(|input| files.join(input)).filter(|input| input.exists()) {
            for entry in walkdir::WalkDir::new(input).sort_by_file_name() {
                let entry = entry?;
                if entry.path().is_file() {
                    parts.push(names::digest([entry.path().as_os_str().as_bytes(), &fs::read(entry.path())?]));
                }
            }
        }
        Ok(names::digest(parts))
    }
}
