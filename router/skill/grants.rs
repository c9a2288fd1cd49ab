//! How requests and grants compare.

use std::collections::BTreeSet;

use super::Permissions;

/// Makes a scope unmasked.
pub const PLAIN: &str = ":plain";
/// Makes a path writable.
pub const WRITABLE: &str = ":rw";

impl Permissions {
    /// As much of these grants as `requested` asks for. A masked scope is less than a plain one, and reading less than writing.
    pub fn within(&self, requested: &Self) -> Self {
        Self {
            scopes: common(&self.scopes, &requested.scopes, PLAIN),
            network: self.network && requested.network,
            filesystem: common(&self.filesystem, &requested.filesystem, WRITABLE),
            env_vars: &self.env_vars & &requested.env_vars,
        }
    }
}

fn common(granted: &BTreeSet<String>, requested: &BTreeSet<String>, more: &str) -> BTreeSet<String> {
    let lesser = |item: &String| match item.strip_suffix(more) {
        _ if requested.contains(item) || requested.contains(&format!("{item}{more}")) => Some(item.clone()),
        less => less.filter(|less| requested.contains(*less)).map(Into::into),
    };
    granted.iter().filter_map(lesser).collect()
}
