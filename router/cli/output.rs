//! Printing for people and for scripts.

use std::fmt::Display;
use std::io::Write;

use comfy_table::Table;
use comfy_table::presets::NOTHING;
use serde::Serialize;
use serde_json::Value;

use crate::error::Error;
use crate::http::ErrorBody;
use crate::providers::clip;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
    Text,
    Json,
}

impl Output {
    /// Prints `value` as JSON, or as `text` puts it.
    pub fn show<T: Serialize>(self, value: &T, text: impl FnOnce(&T) -> String) {
        match self {
            Self::Json => print(serde_json::to_string_pretty(value).unwrap_or_default()),
            Self::Text => print(inert(text(value).trim_end())),
        }
    }

    pub fn error(self, error: &Error) {
        if self == Self::Json {
            self.show(&ErrorBody { error: error.clone() }, |_| String::new());
        }
        note(format!("error: {error}"));
    }
}

/// Prints a line. A reader that has gone, as `head` does, is no error.
pub(super) fn print(line: impl Display) {
    let _ = writeln!(std::io::stdout().lock(), "{line}");
}

/// Prints a line for the person on standard error, which leaves standard output to the result.
pub(super) fn note(line: impl Display) {
    let _ = writeln!(std::io::stderr().lock(), "{}", inert(&line.to_string()));
}

/// A skill's text must not drive the terminal.
fn inert(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// Columns that line up, Chinese too.
pub(super) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    wide_table(header.map(Into::into).into(), rows.into_iter().map(Vec::from))
}

/// A [`table`] whose columns are not known beforehand.
pub(super) fn wide_table(header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}

/// A JSON value as it reads in a cell.
pub(super) fn cell(value: impl Serialize) -> String {
    match serde_json::json!(value) {
        Value::Null => "-".into(),
        Value::String(text) => text,
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// A timestamp, to the second.
pub(super) fn time(at: &Value) -> String {
    clip(&cell(at), "2027-01-02T03:04:05".len()).into()
}

/// The start of a text, on one line.
pub(super) fn excerpt(text: &str) -> String {
    const LENGTH: usize = 60;
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let start = clip(&line, LENGTH);
    if start == line { line } else { format!("{start}…") }
}

/// The items of a JSON list.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
