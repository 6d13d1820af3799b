//! Writes what a keeper sends into a new directory.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, ensure};

use crate::files::present;
use crate::git::{self};
use crate::wire::endpoint;
use crate::wire::pipe::{self, Pipe};

/// Unpacks to the side and renames, so that a broken transfer leaves nothing that looks whole.
pub async fn into(
    dir: &Path,
    request: impl Future<Output = Result<Pipe, endpoint::Error>>,
    unpack: impl FnOnce(&mut dyn Read, &Path) -> io::Result<()>,
) -> anyhow::Result<()> {
    let download = async {
        ensure!(present(fs::read_dir(dir))?.is_none_or(|mut entries| entries.next().is_none()), "it is not empty");
        let mut stream = pipe::consume(request.await?);
        fs::create_dir_all(dir)?;
        let staging = tempfile::tempdir_in(dir)?;
        // The keeper reports a late failure after the archive's end.
        tokio::task::block_in_place(|| {
            unpack(&mut stream, staging.path()).and_then(|()| io::copy(&mut stream, &mut io::sink()))
        })
        .context("the transfer failed; if the cause is not on this side, the keeper's log has it")?;
        for entry in fs::read_dir(staging.path())? {
            let entry = entry?;
            fs::rename(entry.path(), dir.join(entry.file_name()))?;
        }
        Ok(())
    };
    download.await.with_context(|| format!("cannot export to {}", dir.display()))
}

pub async fn repository(
    dir: &Path,
    request: impl Future<Output = Result<Pipe, endpoint::Error>>,
) -> anyhow::Result<()> {
    into(dir, request, |stream, staging| tar::Archive::new(stream).unpack(staging)).await?;
    Ok(git::relink_nested(dir)?)
}
