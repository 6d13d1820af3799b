//! The git program, away from the user's configuration, and a remote made with it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub fn try_sh(dir: &Path, script: &str) -> Output {
    let mut command = Command::new("bash");
    command.args(["-ec", script]).current_dir(dir).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_EDITOR", "true")]);
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "Test").env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
    }
    command.output().unwrap()
}

#[track_caller]
pub fn sh(dir: &Path, script: &str) -> String {
    super::stdout(try_sh(dir, script))
}

/// A script that commits one file, whose content is its name.
pub fn commit(file: &str) -> String {
    format!("echo {file} > {file} && git add {file} && git commit -qm {file}")
}

/// Names, types, modes and contents of everything under `dir`.
pub fn snapshot(dir: &Path, skip: &str) -> String {
    let find = format!("find . -path './{skip}' -prune -o");
    sh(dir, &format!(r"{find} -printf '%p %y %m %l\n' | sort; {find} -type f -print0 | sort -z | xargs -0r sha1sum"))
}

/// Leaves every kind of work that git knows.
pub const EVERY_KIND_OF_WORK: &str = r#"echo c > committed; git add .; git commit -qm committed; git tag mine
 echo s >> README; git stash -q; echo staged > README; git add README; echo edited >> README
 rm -r src; chmod -x run.sh; ln -sfn /etc/passwd link; ln -s .. up; mkdir -p 'new dir'; echo u > "new dir/$(printf 'l\351')"
 echo n > intended; git add -N intended; git update-index --assume-unchanged committed; echo hidden >> committed
 echo f > forced.log; git add -f forced.log; git init -q build/nested; echo n > build/nested/file"#;

/// All that git and the file system can tell about a worktree and its submodules.
pub fn git_state(dir: &Path) -> String {
    let state = "git status --porcelain --branch; git ls-files -sv; git for-each-ref; git stash list; git reflog; git diff HEAD";
    sh(dir, &format!("{state}; git submodule -q foreach '{state}'")) + &snapshot(dir, ".git")
}

pub struct Remote {
    pub bare: PathBuf,
    pub clone: PathBuf,
}

impl Remote {
    pub fn create(dir: &Path) -> Self {
        fs::create_dir_all(dir).unwrap();
        sh(
            dir,
            r"git init -q --bare -b main bare.git; git init -q -b main clone; cd clone; git remote add origin ../bare.git
              mkdir src; echo one > README; echo 'fn main() {}' > src/main.rs; printf 'build/\n*.log\n' > .gitignore
              echo 'echo hi' > run.sh; chmod +x run.sh; ln -s README link
              git add .; git commit -qm first; git tag -a -m v1 v1; git push -q --tags -u origin main",
        );
        Self { bare: dir.join("bare.git"), clone: dir.join("clone") }
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.bare.display())
    }

    /// Someone else commits `file` to `branch`, which starts at `main` if it is new.
    pub fn push(&self, branch: &str, file: &str) -> String {
        let start = format!("$(git rev-parse -q --verify origin/{branch} || echo origin/main)");
        let push = format!("git push -q origin HEAD:refs/heads/{branch}; git rev-parse HEAD");
        sh(&self.clone, &format!("git fetch -qp; git checkout -q --detach {start}; {}; {push}", commit(file)))
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        Some(sh(&self.bare, &format!("git rev-parse -q --verify refs/heads/{branch} || true")))
            .filter(|tip| !tip.is_empty())
    }
}
