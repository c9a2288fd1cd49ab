//! `skillroute mcp setup`: moving a client's servers into a file beside its own, behind one entry, and back.

mod files;
mod obstacle;

use std::path::{Path, PathBuf};

use serde::Serialize;

use self::files::Files;
use crate::cli::options::Global;
use crate::cli::output::table;
use crate::document::shell_word;
use crate::error::{Code, Context, Result};
use crate::settings::Settings;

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

fn absolute(path: &Path) -> String {
    std::path::absolute(path).as_deref().unwrap_or(path).display().to_string()
}

fn done(report: &Report) -> String {
    let moved = report.moved.iter().map(|name| [name.clone(), "moved behind skillroute".into()]);
    let direct = report.direct.iter().map(|it| [it.name.clone(), format!("stays direct: {}", it.reason)]);
    let rows: Vec<_> = moved.chain(direct).collect();
    let servers = if rows.is_empty() { String::new() } else { table(["SERVER", "OUTCOME"], rows) + "\n" };
    let (Some(servers_file), Some(backup)) = (&report.servers_file, &report.backup) else {
        return servers + "There is no server to move, so nothing was changed.";
    };
    let (servers_file, backup) = (servers_file.display(), backup.display());
    let file = shell_word(&report.file.to_string_lossy());
    format!(
        "{servers}The moved servers are listed in {servers_file}\n\
         The file as it was is {backup}\n\
         Restart the client. To go back: skillroute mcp setup --undo {file}"
    )
}

fn undone(report: &Report) -> String {
    let kept = |backup: &PathBuf| format!("\nLater edits were kept. The file as it first was is {}", backup.display());
    let kept = report.backup.as_ref().map(kept).unwrap_or_default();
    format!("{} has its servers back: {}. Restart the client.{kept}", report.file.display(), report.moved.join(", "))
}
