//! How far a volume has followed each series. A volume that is rolled back takes its ledger with it, and so can tell
//! that the store has work which it lacks.

use std::path::PathBuf;
use std::{fs, io};

use crate::files::{present, write_durably};

/// A directory with one file for each series.
pub struct Ledger(pub PathBuf);

impl Ledger {
    /// The highest generation that the volume has written or taken in; 0 if none.
    pub(super) fn generation(&self, series: &str) -> io::Result<u64> {
        let text = present(fs::read_to_string(self.0.join(series)))?;
        Ok(text.and_then(|text| text.parse().ok()).unwrap_or_default())
    }

    pub(super) fn advance(&self, series: &str, generation: u64) -> io::Result<()> {
        if self.generation(series)? >= generation {
            return Ok(());
        }
        fs::create_dir_all(&self.0)?;
        write_durably(&self.0.join(series), generation.to_string().as_bytes())
    }

    pub(super) fn forget(&self, series: &str) -> io::Result<()> {
        present(fs::remove_file(self.0.join(series))).map(drop)
    }
}
