//! Editing the client's file and those beside it.
//!
//! A server is written to its new place before it leaves the old one, so an interruption loses none.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::obstacle::obstacle;
use super::{Direct, Report, absolute};
use crate::cli::output::note;
use crate::document::{self, Readers};
use crate::error::{Code, Context, Result};
use crate::upstream::{ServersFile, Variables};

/// The client's file, and what is kept beside it.
pub(super) struct Files {
    client: ServersFile,
    moved: ServersFile,
    backup: PathBuf,
}

impl Files {
    pub fn read(file: &Path) -> Result<Self> {
        let client = ServersFile::read(absolute(file).as_ref())?;
        let moved = client.path.with_extension("skillroute.json");
        let backup = client.path.with_added_extension("skillroute.bak");
        let moved = if moved.exists() { ServersFile::read(&moved)? } else { ServersFile::empty(moved) };
        Ok(Self { client, moved, backup })
    }

    /// The client's entry that runs skillroute on the moved servers, even if the folder has been renamed since.
    fn entry(&self) -> Option<(String, Value)> {
        let is_moved =
            |arg: &Value| arg.as_str().is_some_and(|arg| Path::new(arg).file_name() == self.moved.path.file_name());
        let found =
            self.client.servers().find(|(_, entry)| entry["args"].as_array().is_some_and(|it| it.iter().any(is_moved)));
        found.map(|(name, entry)| (name.clone(), entry.clone()))
    }

    pub async fn move_behind(mut self, options: Vec<String>) -> Result<Report> {
        let known = self.entry();
        let others = self.client.servers().filter(|(name, _)| known.as_ref().is_none_or(|(own, _)| own != *name));
        let others: Vec<_> = others.map(|(name, entry)| (name.clone(), entry.clone())).collect();
        let obstacles = others.iter().map(|(name, entry)| obstacle(&self.client.path, name, entry));
        let obstacles = futures::future::join_all(obstacles).await;
        let (before, mut moved, mut direct) = (self.client.clone(), Vec::new(), Vec::new());
        for ((name, entry), obstacle) in others.into_iter().zip(obstacles) {
            let is_taken = self.moved.servers().any(|(other, there)| *other == name && *there != entry);
            match obstacle.or(is_taken.then(|| "another server of this name is behind skillroute already".into())) {
                Some(reason) => direct.push(Direct { name, reason }),
                None => {
                    self.client.set(&name, None);
                    self.moved.set(&name, Some(entry));
                    moved.push(name);
                }
            }
        }
        if !moved.is_empty() || options.iter().any(|flag| flag == "--skills") || known.is_some() {
            self.back_up(known.is_some())?;
            self.add_entry(known, options)?;
            save(&self.moved)?;
            if self.client != before {
                save(&self.client)?;
            }
        }
        Ok(self.report(moved, direct))
    }

    /// The first setup's backup stands through later ones. One left by a setup that was undone is set aside.
    fn back_up(&self, is_set_up: bool) -> Result<()> {
        match (self.backup.exists(), is_set_up) {
            (true, true) => return keep_comments(&self.client),
            (true, false) => set_aside(&self.backup)?,
            (false, _) => {}
        }
        replace(&self.backup, &read(&self.client.path)?)
    }

    /// Adds the entry, or brings the `known` one up to date and keeps what the user has added to it.
    fn add_entry(&mut self, known: Option<(String, Value)>, options: Vec<String>) -> Result<()> {
        let is_free = |name: &String| self.client.servers().all(|(other, _)| other != name);
        let names = ["skillroute".to_owned()].into_iter().chain((2..).map(|number| format!("skillroute-{number}")));
        let fresh = || (names.into_iter().find(is_free).unwrap_or_default(), json!({}));
        let (name, mut entry) = known.unwrap_or_else(fresh);
        let program = std::env::current_exe().context(Code::Internal, "cannot find this program")?;
        let mut args: Vec<String> =
            serde_json::from_value(entry["args"].clone()).unwrap_or_else(|_| vec!["mcp".into()]);
        let servers = ["--servers".to_owned(), absolute(&self.moved.path)];
        for pair in [&servers[..]].into_iter().chain(options.chunks(2)) {
            match args.windows(2).position(|old| old == pair || (old[0] == pair[0] && pair[0] != "--skills")) {
                Some(at) => args[at..at + 2].clone_from_slice(pair),
                None => args.extend_from_slice(pair),
            }
        }
        if self.moved.servers().any(|(_, entry)| entry.get("type").is_some()) {
            entry["type"] = "stdio".into();
        }
        (entry["command"], entry["args"]) = (absolute(&program).into(), args.into());
        let mut env = self.variables_read();
        env.extend(entry["env"].as_object().cloned().unwrap_or_default());
        if !env.is_empty() {
            entry["env"] = env.into();
        }
        self.client.set(&name, Some(entry));
        Ok(())
    }

    /// The variables that the moved servers read, spelt as they spell them, so that the client fills them in for us.
    fn variables_read(&self) -> Map<String, Value> {
        let (variables, mut read) = (Variables::new(&self.moved.path, |_| None), Map::new());
        for (_, entry) in self.moved.servers() {
            let is_own = |name: &str| entry["env"][name].as_str().is_some_and(|value| !value.contains("${"));
            let text = entry.to_string();
            // A client that fills in nothing would pass the spelling itself on, in place of a value that we inherit.
            let wanted = variables.read_by(&text).filter(|(name, spelt)| spelt.starts_with("${env:") && !is_own(name));
            read.extend(wanted.map(|(name, spelt)| (name.into(), spelt.into())));
        }
        read
    }

    /// Restores the file byte for byte if nothing else has changed. Otherwise later edits stay, and so does the backup.
    pub fn move_back(mut self) -> Result<Report> {
        let Some((own, _)) = self.entry().filter(|_| self.moved.path.exists()) else {
            let message = "nothing to undo: no servers were moved from it";
            return Err(Code::InvalidState.error(message).in_file(&self.client.path));
        };
        keep_comments(&self.client)?;
        self.client.set(&own, None);
        for (name, entry) in self.moved.servers() {
            if self.client.servers().any(|(other, there)| other == name && there != entry) {
                let message = format!("`{name}` is also in {}: rename or remove one", self.moved.path.display());
                return Err(Code::Conflict.error(message).in_file(&self.client.path));
            }
            self.client.set(name, Some(entry.clone()));
        }
        let remove = |file: &Path| {
            std::fs::remove_file(file).context(Code::InvalidRequest, format!("cannot remove {}", file.display()))
        };
        if ServersFile::read(&self.backup).is_ok_and(|backup| backup.document == self.client.document) {
            replace(&self.client.path, &read(&self.backup)?)?;
            remove(&self.backup)?;
        } else {
            save(&self.client)?;
        }
        remove(&self.moved.path)?;
        Ok(self.report(self.moved.servers().map(|(name, _)| name.clone()).collect(), Vec::new()))
    }

    fn report(&self, moved: Vec<String>, direct: Vec<Direct>) -> Report {
        let present = |file: &PathBuf| file.exists().then(|| file.clone());
        Report {
            file: self.client.path.clone(),
            servers_file: present(&self.moved.path),
            backup: present(&self.backup),
            moved,
            direct,
        }
    }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    std::fs::read(file).context(Code::InvalidRequest, format!("cannot read {}", file.display()))
}

fn save(file: &ServersFile) -> Result<()> {
    replace(&file.path, format!("{:#}\n", file.document).as_bytes())
}

/// Rewriting a file drops its comments, so one that has gained any since setup is first copied.
fn keep_comments(file: &ServersFile) -> Result<()> {
    let is_plain_json = serde_json::from_slice::<serde::de::IgnoredAny>(&read(&file.path)?).is_ok();
    if is_plain_json { Ok(()) } else { set_aside(&file.path) }
}

/// Copies a file to the first of FILE.1, FILE.2 and so on that is free.
fn set_aside(file: &Path) -> Result<()> {
    let copy =
        (1..u32::MAX).map(|n| file.with_added_extension(n.to_string())).find(|copy| !copy.exists()).unwrap_or_default();
    replace(&copy, &read(file)?)?;
    note(format!("kept a copy of {} as {}", file.display(), copy.display()));
    Ok(())
}

fn replace(file: &Path, bytes: &[u8]) -> Result<()> {
    let written = document::write_whole(file, bytes, Readers::AsBefore);
    written.context(Code::InvalidRequest, format!("cannot write {}", file.display()))
}
