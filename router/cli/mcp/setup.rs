//! `skillroute mcp setup`: moving a client's servers into a file beside its own, behind one entry, and back.
//!
//! A server is written to its new place before it leaves the old one, so an interruption loses none.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::cli::options::Global;
use crate::cli::output::table;
use crate::document::shell_word;
use crate::error::{Code, Context, Result};
use crate::settings::Settings;
use crate::upstream::file::{ServersFile, is_disabled, is_skillroute};
use crate::upstream::{Launch, Listed, Variables};

/// How long a server's address gets to show whether it wants a sign-in.
const PROBE_PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The client's file, such as claude_desktop_config.json, .mcp.json, .cursor/mcp.json or .vscode/mcp.json
    file: PathBuf,
    /// Move the servers back
    #[arg(long)]
    undo: bool,
    /// Skills to serve along with the servers
    #[arg(long, value_name = "PATH", conflicts_with = "undo")]
    skills: Vec<PathBuf>,
}

/// The client's file, and what is kept beside it.
struct Files {
    client: ServersFile,
    moved: ServersFile,
    backup: PathBuf,
}

#[derive(Serialize)]
struct Report {
    file: PathBuf,
    /// Where the moved servers are listed, and the file as it was. Null where there is none.
    servers_file: Option<PathBuf>,
    backup: Option<PathBuf>,
    moved: Vec<String>,
    direct: Vec<Direct>,
}

#[derive(Serialize)]
struct Direct {
    name: String,
    reason: String,
}

pub(super) async fn run(args: Args, settings: &Settings, global: &Global) -> Result<()> {
    let files = Files::read(&args.file)?;
    if args.undo {
        global.output().show(&files.move_back()?, undone);
    } else {
        global.output().show(&files.move_behind(options(&args.skills, settings)?).await?, done);
    }
    Ok(())
}

/// The flags that give the client's skillroute the settings of this command, from whatever folder it is started in.
fn options(skills: &[PathBuf], settings: &Settings) -> Result<Vec<String>> {
    for path in skills {
        path.metadata().context(Code::InvalidRequest, format!("cannot read {}", path.display()))?;
    }
    let otherwise = settings.file.as_deref().map_or_else(|| Ok(Settings::default()), Settings::read)?;
    let is_folder = Path::new(&settings.model).is_dir();
    let model = if is_folder { absolute(settings.model.as_ref()) } else { settings.model.clone() };
    let flags = [
        ("--config", settings.file.as_deref().map(absolute)),
        ("--data", (settings.data != otherwise.data).then(|| absolute(&settings.data))),
        ("--cache", (settings.cache != otherwise.cache).then(|| absolute(&settings.cache))),
        ("--model", (settings.model != otherwise.model).then_some(model)),
    ];
    let flags = flags.into_iter().chain(skills.iter().map(|path| ("--skills", Some(absolute(path)))));
    Ok(flags.filter_map(|(flag, value)| Some([flag.into(), value?])).flatten().collect())
}

impl Files {
    fn read(file: &Path) -> Result<Self> {
        let client = ServersFile::read(absolute(file).as_ref())?;
        let (moved, backup) =
            (client.path.with_extension("skillroute.json"), client.path.with_added_extension("skillroute.bak"));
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

    async fn move_behind(mut self, options: Vec<String>) -> Result<Report> {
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
            if known.is_none() || !self.backup.exists() {
                if self.backup.exists() {
                    set_aside(&self.backup)?;
                }
                replace(&self.backup, &read(&self.client.path)?)?;
            } else {
                keep_comments(&before)?;
            }
            self.add_entry(known, options)?;
            save(&self.moved)?;
            if self.client != before {
                save(&self.client)?;
            }
        }
        Ok(self.report(moved, direct))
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
    fn move_back(mut self) -> Result<Report> {
        let Some((own, _)) = self.entry().filter(|_| self.moved.path.exists()) else {
            return Err(Code::InvalidState
                .error("nothing to undo: no servers were moved from it")
                .in_file(&self.client.path));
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

/// Why a server must stay with the client, if it must. No program is run to find out; an address is asked.
async fn obstacle(file: &Path, name: &str, entry: &Value) -> Option<String> {
    if is_skillroute(entry) {
        return Some("it is skillroute itself".into());
    } else if is_disabled(entry) {
        return Some("it is switched off".into());
    }
    let launch = match Listed::read(name, entry, &Variables::new(file, |name| std::env::var(name).ok())).launch {
        Ok(launch) => launch,
        Err(error) => return Some(error.message),
    };
    let Launch::Http { url, headers } = &launch else { return None };
    let probed = tokio::time::timeout(PROBE_PATIENCE, launch.probe()).await;
    let error = probed.unwrap_or_else(|_| Err(Code::Timeout.error("no answer"))).err()?;
    if error.code == Code::Unauthenticated {
        return Some(error.message);
    }
    // One that is only away just now is moved, if it has a key or is on this machine and so needs no sign-in.
    let is_harmless = (launch.is_local() || !headers.is_empty()) && !url.path().trim_end_matches('/').ends_with("/sse");
    (!is_harmless).then(|| format!("it may need OAuth or HTTP+SSE, and did not answer when asked: {error}"))
}

fn absolute(path: &Path) -> String {
    std::path::absolute(path).as_deref().unwrap_or(path).display().to_string()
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
    eprintln!("kept a copy of {} as {}", file.display(), copy.display());
    Ok(())
}

/// Writes a file whole or not at all. It keeps its links and permissions; a new one, which may hold keys, is private.
fn replace(file: &Path, bytes: &[u8]) -> Result<()> {
    let real = file.canonicalize().unwrap_or_else(|_| file.into());
    let write = || -> std::io::Result<()> {
        let mut partial = tempfile::NamedTempFile::new_in(real.with_file_name(""))?;
        partial.write_all(bytes)?;
        if let Ok(old) = real.metadata() {
            partial.as_file().set_permissions(old.permissions())?;
        }
        partial.as_file().sync_all()?;
        Ok(partial.persist(&real).map(drop)?)
    };
    write().context(Code::InvalidRequest, format!("cannot write {}", file.display()))
}

fn done(report: &Report) -> String {
    let moved = report.moved.iter().map(|name| [name.clone(), "moved behind skillroute".into()]);
    let direct = report.direct.iter().map(|it| [it.name.clone(), format!("stays direct: {}", it.reason)]);
    let rows: Vec<_> = moved.chain(direct).collect();
    let servers = if rows.is_empty() { String::new() } else { table(["SERVER", "OUTCOME"], rows) + "\n" };
    let (Some(servers_file), Some(backup)) = (&report.servers_file, &report.backup) else {
        return servers + "There is no server to move, so nothing was changed.";
    };
    format!(
        "{servers}The moved servers are listed in {}\nThe file as it was is {}\nRestart the client. To go back: skillroute mcp setup --undo {}",
        servers_file.display(),
        backup.display(),
        shell_word(&report.file.to_string_lossy()),
    )
}

fn undone(report: &Report) -> String {
    let kept = |backup: &PathBuf| format!("\nLater edits were kept. The file as it first was is {}", backup.display());
    let kept = report.backup.as_ref().map(kept).unwrap_or_default();
    format!("{} has its servers back: {}. Restart the client.{kept}", report.file.display(), report.moved.join(", "))
}
