//! What the index holds: documents, and the labelled requests that it learns from.

/// A document's number in one [`Writer`](crate::Writer). Never reused.
pub type Id = u32;

/// A skill as text. Two live documents may share a name, such as a stable version and its canary.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    pub name: String,
    pub title: String,
    /// As its author wrote it. Exclusions and boundaries are split off by the index.
    pub description: String,
    /// A JSON Schema, read for its names, descriptions and enums.
    pub parameters: serde_json::Value,
    /// Instructions, searched by keyword only.
    pub body: String,
    pub tags: Vec<String>,
    /// Requests that this skill is for.
    pub examples: Vec<String>,
    /// Requests or subjects that turn this skill away.
    pub not_for: Vec<String>,
}

/// A labelled request. With `used` and `wrong` both empty it says that nothing fitted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Example {
    /// The caller's key. Learning it again replaces the example.
    pub id: u64,
    pub text: String,
    /// Skill names, which need not be in the index yet and outlive versions.
    pub used: Vec<String>,
    pub wrong: Vec<String>,
    /// `None` teaches every request; otherwise only those ranked with this scope.
    pub scope: Option<String>,
}

/// One change to an index. Removals come first; unknown ids are ignored.
#[derive(Debug, Default)]
pub struct Edit {
    pub insert: Vec<Document>,
    pub remove: Vec<Id>,
    pub learn: Vec<Example>,
    pub forget: Vec<u64>,
}
