//! Registration's first step: is the skill well formed, complete, and asking only for what may be granted here?

use skillroute_executor::Bundle;

use crate::error::Result;
use crate::settings::{Pattern, Settings};
use crate::skill::{Entry, Permissions, Skill, invalid};

pub(super) fn check(settings: &Settings, skill: &Skill, files: Option<&Bundle>) -> Result<()> {
    skill.validate()?;
    entry(skill, files)?;
    allowed(settings, &skill.permissions)
}

fn entry(skill: &Skill, files: Option<&Bundle>) -> Result<()> {
    if let Some(file) = skill.missing_entry_file(|path| files.is_some_and(|files| files.get(path).is_some())) {
        let mend =
            if files.is_some() { "add it to the archive" } else { "upload the skill with its code, as a zip or tar" };
        return Err(invalid("entry", format!("the entry's file `{file}` is missing: {mend}")));
    }
    match &skill.entry {
        Some(Entry::Container { image }) if !image.contains("sha256:") => Err(invalid(
            "entry.image",
            format!("a tag can change after approval: pin `{image}` by its digest, as NAME@sha256:..."),
        )),
        _ => Ok(()),
    }
}

/// Refuses what the operator's allowlist leaves out, and our own secrets.
pub(super) fn allowed(settings: &Settings, permissions: &Permissions) -> Result<()> {
    if let Some(secret) = permissions.env_vars.iter().find(|variable| settings.is_own_secret(variable)) {
        return Err(invalid("permissions.env_vars", format!("`{secret}` is skillroute's own and is never granted")));
    }
    if permissions.network && !settings.allow.network {
        return Err(invalid("permissions.network", "the operator allows no network access (`allow.network`)"));
    }
    if let Some(path) = permissions.filesystem.iter().find(|path| path.split(['/', ':']).any(|part| part == "..")) {
        return Err(invalid("permissions.filesystem", format!("write `{path}` without `..`")));
    }
    let allow = &settings.allow;
    let kinds: [(_, _, &[Pattern]); 3] = [
        ("scopes", &permissions.scopes, &allow.scopes),
        ("filesystem", &permissions.filesystem, &allow.filesystem),
        ("env_vars", &permissions.env_vars, &allow.env_vars),
    ];
    for (kind, requested, patterns) in kinds {
        if let Some(item) = requested.iter().find(|item| !patterns.iter().any(|pattern| pattern.matches(item))) {
            let message = format!("`{item}` is outside the operator's allowlist (`allow.{kind}`)");
            return Err(invalid(&format!("permissions.{kind}"), message));
        }
    }
    Ok(())
}
