//! Runs code on a thread that Landlock keeps inside a few directories.

use std::io;
use std::path::Path;

use landlock::{ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

use super::Result;

const VERSION: ABI = ABI::V3;

/// Threads that `work` starts are confined too. Paths that do not exist are left out.
pub fn confined<T: Send>(read: &[&Path], write: &[&Path], work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("confined".into()).spawn_scoped(scope, || {
            restrict(read, write).map_err(io::Error::other)?;
            work()
        })?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn restrict(read: &[&Path], write: &[&Path]) -> std::result::Result<(), landlock::RulesetError> {
    let execute = AccessFs::Execute;
    Ruleset::default()
        .handle_access(AccessFs::from_all(VERSION))?
        .create()?
        .add_rules(path_beneath_rules(read, AccessFs::from_read(VERSION) & !execute))?
        .add_rules(path_beneath_rules(write, AccessFs::from_all(VERSION) & !execute))?
        .restrict_self()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn links_do_not_lead_out_and_the_caller_stays_free() {
        let dir = tempfile::tempdir().unwrap();
        let (inside, secret) = (dir.path().join("inside"), dir.path().join("secret"));
        fs::create_dir(&inside).unwrap();
        fs::write(&secret, "s").unwrap();
        std::os::unix::fs::symlink(&secret, inside.join("link")).unwrap();

        confined(&[], &[&inside], || Ok(fs::write(inside.join("file"), "")?)).unwrap();
        confined(&[&inside], &[], || Ok(fs::write(inside.join("file"), "")?)).unwrap_err();
        confined(&[], &[&inside], || Ok(fs::read(inside.join("link"))?)).unwrap_err();
        confined(&[], &[&inside], || Ok(fs::write(inside.join("link"), "")?)).unwrap_err();
        assert_eq!(fs::read(&secret).unwrap(), b"s");
    }
}
