//! Where in its text each part of a document is.

use std::collections::HashMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, MapAccess, SeqAccess};
use serde_saphyr::Spanned;

use super::yaml;

/// The line on which each key and list item of a document starts.
#[derive(Default)]
pub(crate) struct Outline(HashMap<String, (usize, Outline)>);

impl Outline {
    /// Empty for text that cannot be outlined: lines are a courtesy, and never a reason to refuse a file.
    pub(crate) fn of(text: &str) -> Self {
        yaml(text).unwrap_or_default()
    }

    /// The line of the deepest step of the path that the document has. List items are named by their index.
    pub(crate) fn line<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Option<usize> {
        let steps = path.into_iter().scan(self, |outline, step| {
            let (line, inner) = outline.0.get(step)?;
            *outline = inner;
            Some(*line)
        });
        steps.last()
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! scalars {
    ($($visit:ident($($kind:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $kind)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> de::Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    scalars!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.insert(self.0.len().to_string(), (item.referenced.line() as usize, item.value));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, inner)) = entries.next_entry::<Spanned<String>, Self>()? {
            self.0.insert(key.value, (key.referenced.line() as usize, inner));
        }
        Ok(self)
    }
}
