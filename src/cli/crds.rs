//! `coppice crds`

use std::io::{self, Write};

#[derive(clap::Args)]
pub struct Crds {
    /// Write one file for each kind into this directory instead
    #[arg(long, value_name = "DIR")]
    write: Option<std::path::PathBuf>,
}

impl Crds {
    pub fn run(self) -> anyhow::Result<()> {
        for crd in crate::api::crds() {
            let yaml = format!("---\n{}", serde_saphyr::to_string(&crd)?);
            match &self.write {
                Some(dir) => std::fs::write(dir.join(format!("{}.yaml", crd.spec.names.plural)), yaml)?,
                None => io::stdout().write_all(yaml.as_bytes())?,
            }
        }
        Ok(())
    }
}
