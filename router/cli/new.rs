//! `skillroute new`: the folder of a skill that already runs.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::options::Global;
use crate::document::shell_word;
use crate::error::{Code, Context, Result};
use crate::skill::manifest;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The folder to make. Its last part is the skill's name
    folder: PathBuf,
}

pub(super) fn run(Args { folder }: Args, global: &Global) -> Result<()> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let text = include_str!("scaffold/skill.yaml").replace("NAME", &json!(name).to_string());
    manifest::parse(&text)?.0.validate()?;
    let write = || {
        folder.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::create_dir(&folder)?;
        fs::write(folder.join("skill.yaml"), &text)?;
        fs::write(folder.join("main.py"), include_str!("scaffold/main.py"))
    };
    let shown = folder.display();
    write().context(Code::InvalidRequest, format!("cannot make {shown}"))?;
    global.output().show(&json!({"name": name, "folder": shown.to_string()}), |_| {
        let typed = shell_word(&shown.to_string());
        format!("Made {shown}. Try it:\n\n  skillroute invoke {name} text='hello, world' --skills {typed}")
    });
    Ok(())
}
