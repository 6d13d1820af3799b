//! Tables for people, JSON and YAML for programs.

use std::io::{self, Write};

use serde::Serialize;

use crate::api::printable;

#[derive(clap::Args)]
pub struct Output {
    /// The output format
    #[arg(short, long, value_enum, default_value = "table")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Yaml,
}

impl Output {
    pub fn print<T: Serialize, const N: usize>(
        &self,
        items: &[T],
        header: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> anyhow::Result<()> {
        let mut out = io::stdout().lock();
        match self.output {
            Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(items)?)?,
            Format::Yaml => write!(out, "{}", serde_saphyr::to_string(&items)?)?,
            Format::Table if items.is_empty() => eprintln!("Nothing found."),
            Format::Table => {
                let rows: Vec<_> = [header.map(String::from)]
                    .into_iter()
                    .chain(items.iter().map(|item| row(item).map(|cell| printable(&cell))))
                    .collect();
                let widths: [usize; N] =
                    std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
                for row in rows {
                    let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
                    writeln!(out, "{}", cells.join("   ").trim_end())?;
                }
            }
        }
        Ok(())
    }
}
