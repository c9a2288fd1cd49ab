//! Turning an admin's grants into what one call receives.

use serde_json::{Map, Value};
use skillroute_executor::Grants;

use crate::access::mask;
use crate::catalog::{Entry, Listing, Snapshot, Source};
use crate::document::shell_word;
use crate::error::{Code, Result};
use crate::settings::Settings;
use crate::skill::Permissions;
use crate::skill::grants::{PLAIN, WRITABLE};
use crate::store::LocalGrant;

/// A version's grants, or how to get it approved.
pub(super) fn approved(snapshot: &Snapshot, listing: &Listing, entry: &Entry) -> Result<Permissions> {
    snapshot.grants(listing, entry).ok_or_else(|| {
        let command = approve_command(&snapshot.settings, listing);
        let message = format!("`{}` {} awaits approval: an admin must run `{command}`", entry.name(), entry.version());
        Code::PermissionDenied.error(message).with("command", command)
    })
}

/// A command that works as it stands on the server's machine, from any folder and whether or not a server is running.
pub(super) fn approve_command(settings: &Settings, listing: &Listing) -> String {
    let option = |flag, path| format!(" {flag} {}", shell_word(&LocalGrant::anchored(path).to_string_lossy()));
    let mut command = format!("skillroute skills approve {}", shell_word(&listing.name));
    if settings.data != Settings::default().data {
        command += &option("--data", &settings.data);
    }
    if let Source::File { file, .. } = &listing.source {
        command += &option("--skills", file);
    }
    command
}

/// The granted scopes of `context`, masked unless granted plain.
pub(super) fn context(grants: &Permissions, context: &Map<String, Value>) -> Map<String, Value> {
    let shown = |(scope, value): (&String, &Value)| {
        let mut value = value.clone();
        if !grants.scopes.contains(&format!("{scope}{PLAIN}")) {
            grants.scopes.get(scope)?;
            mask::value(&mut value);
        }
        Some((scope.clone(), value))
    };
    context.iter().filter_map(shown).collect()
}

/// What the sandbox allows. Variables are read now, so that no secret is ever stored.
pub(super) fn access(settings: &Settings, grants: &Permissions) -> Grants {
    let writable = grants.filesystem.iter().filter_map(|path| path.strip_suffix(WRITABLE));
    let variables = grants.env_vars.iter().filter(|name| !settings.is_own_secret(name));
    Grants {
        network: grants.network,
        read: grants.filesystem.iter().filter(|path| !path.ends_with(WRITABLE)).map(Into::into).collect(),
        write: writable.map(Into::into).collect(),
        env: variables.filter_map(|name| Some((name.clone(), std::env::var(name).ok()?))).collect(),
    }
}
