//! Tables for people, JSON and YAML for programs.

use std::io::{self, Write};

use serde::Serialize;

use crate::api::{is_printable, printable};

#[derive(clap::Args)]
pub struct Output {
    /// The output format
    #[arg(short, long, value_enum, default_value = "table")]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Yaml,
}

/// Unlike `print!`, a closed pipe is an error here and not a panic.
pub fn emit(bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    Ok(out.write_all(bytes.as_ref()).and_then(|()| out.flush())?)
}

impl Output {
    pub fn is_table(&self) -> bool {
        self.output == Format::Table
    }

    pub fn print_or<T: Serialize>(
        &self,
        items: &[T],
        for_people: impl FnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let is_safe = |c: char| c == '\n' || is_printable(c);
        match self.output {
            Format::Yaml
                if let yaml = serde_saphyr::to_string(&items)?
                    && yaml.chars().all(is_safe) =>
            {
                emit(yaml)
            }
            // JSON is YAML too, and can escape whatever either would let through to a terminal.
            Format::Json | Format::Yaml => {
                let mut json = String::new();
                for c in serde_json::to_string_pretty(items)?.chars().chain(['\n']) {
                    if is_safe(c) { json.push(c) } else { json += &format!("\\u{:04x}", u32::from(c)) }
                }
                emit(json)
            }
            Format::Table if items.is_empty() => Ok(writeln!(io::stderr(), "Nothing found.")?),
            Format::Table => for_people(),
        }
    }

    pub fn print<T: Serialize, const N: usize>(
        &self,
        items: &[T],
        header: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> anyhow::Result<()> {
        self.print_or(items, || {
            let body = items.iter().map(|item| row(item).map(|cell| printable(&cell)));
            let rows: Vec<_> = [header.map(String::from)].into_iter().chain(body).collect();
            let widths: [usize; N] =
                std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
            rows.iter().try_for_each(|row| {
                let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
                emit(format!("{}\n", cells.join("   ").trim_end()))
            })
        })
    }
}
