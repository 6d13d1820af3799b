//! Colour, on a terminal only.

use std::io::{IsTerminal, stderr, stdout};

use clap::builder::styling::{AnsiColor, Style as Ansi};

use crate::api::{Posture, Reason};

#[derive(Clone, Copy)]
pub struct Style {
    coloured: bool,
}

impl Style {
    pub fn of_stdout() -> Self {
        Self::of(&stdout())
    }

    pub fn of_stderr() -> Self {
        Self::of(&stderr())
    }

    fn of(stream: &impl IsTerminal) -> Self {
        Self { coloured: stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) }
    }

    pub fn paint(self, colour: AnsiColor, text: impl std::fmt::Display) -> String {
        let style = if self.coloured { colour.on_default() } else { Ansi::new() };
        format!("{style}{text}{style:#}")
    }

    pub fn posture(self, posture: Posture, text: impl std::fmt::Display) -> String {
        let colour = match posture {
            Posture::Ready => AnsiColor::Green,
            Posture::Reconciling => AnsiColor::Yellow,
            Posture::Stalled => AnsiColor::Red,
        };
        self.paint(colour, text)
    }

    pub fn reason(self, reason: Reason) -> String {
        self.posture(reason.posture(), reason)
    }
}
