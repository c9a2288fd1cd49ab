//! The `tools` value as it is sent: the chosen skills, and the tools that go along whatever is chosen.

use serde_json::value::RawValue;

use super::RouteRequest;
use crate::catalog::Toolset;
use crate::providers::{self, Definition, Format, search};

pub(super) struct Wire<'a> {
    pub format: Format,
    /// Whose wrapping the list has. A caller's own tools go back as they came, whatever `format` says.
    wrapping: Format,
    search_tool: Option<Definition>,
    /// Tools that are not functions.
    others: &'a [Definition],
}

impl<'a> Wire<'a> {
    pub fn new(request: &RouteRequest, toolset: Option<&'a Toolset>) -> Self {
        let format = toolset.and_then(|set| set.format).or(request.format).unwrap_or_default();
        let unwrapped = toolset.is_some_and(|set| set.format.is_none());
        Self {
            format,
            wrapping: if unwrapped { Format::default() } else { format },
            search_tool: request.search_tool.then(|| search::definition(format)),
            others: toolset.map_or(&[], |set| &set.others),
        }
    }

    /// Whether it holds nothing but skills.
    pub fn is_bare(&self) -> bool {
        self.all(&[]).is_empty()
    }

    pub fn json(&self, skills: &[&Definition]) -> Box<RawValue> {
        providers::tools_json(self.wrapping, &self.all(skills))
    }

    pub fn tokens(&self, skills: &[&Definition]) -> usize {
        providers::tools_tokens(self.wrapping, &self.all(skills))
    }

    pub fn fits(&self, skills: &[&Definition], tokens: usize) -> bool {
        providers::most_tools_tokens(self.wrapping, &self.all(skills)) <= tokens || self.tokens(skills) <= tokens
    }

    /// What is always there goes first, where the skills that come and go cannot move it.
    fn all<'d>(&'d self, skills: &[&'d Definition]) -> Vec<&'d Definition> {
        self.others.iter().chain(&self.search_tool).chain(skills.iter().copied()).collect()
    }
}
