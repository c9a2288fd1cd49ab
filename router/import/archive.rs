//! A skill uploaded with its files, as a zip, a tar or a gzipped tar. Nothing is written to disk.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{Cursor, Read};

use skillroute_executor::Bundle;

use super::{file, walk};
use crate::document;
use crate::error::{Code, Error, Result};
use crate::skill::{Skill, manifest, markdown};

const ZIP: [&[u8]; 2] = [b"PK\x03\x04", b"PK\x05\x06"];
const GZIP: &[u8] = b"\x1f\x8b";
const MAX_BYTES: u64 = Bundle::MAX_BYTES;
/// Folders and passed-over files count too, so that an archive of nothing else also ends soon.
const MAX_ENTRIES: usize = 4 * Bundle::MAX_FILES;
/// A tar header, a long name and padding.
const TAR_BYTES_PER_ENTRY: u64 = 2048;
/// What archivers, git and Python leave in a folder.
const LITTER: [&str; 4] = ["__MACOSX", ".DS_Store", ".git", "__pycache__"];

/// Whether the bytes begin as a zip, a gzip or a tar does.
pub fn is_archive(bytes: &[u8]) -> bool {
    let is_tar = matches!(bytes.get(257..263), Some(b"ustar\0" | b"ustar ")) && bytes[..257].contains(&0);
    is_zip(bytes) || bytes.starts_with(GZIP) || is_tar
}

fn is_zip(bytes: &[u8]) -> bool {
    ZIP.iter().any(|magic| bytes.starts_with(magic))
}

/// The skill, its warnings and its files. The manifest or SKILL.md is at the top, or in the only top folder.
///
/// Links, paths that leave the folder, and more than a [`Bundle`] holds are refused.
pub fn archive(bytes: &[u8]) -> Result<(Skill, Vec<String>, Bundle)> {
    let mut unpacked = Unpacked::default();
    if is_zip(bytes) {
        unpacked.zip(bytes)?;
    } else if bytes.starts_with(GZIP) {
        unpacked.tar(flate2::read::MultiGzDecoder::new(bytes))?;
    } else {
        unpacked.tar(bytes)?;
    }
    let top = unpacked.top_folder();
    let mut bundle = Bundle::default();
    for (path, (content, executable)) in unpacked.files {
        let inner = top.as_ref().and_then(|top| path.strip_prefix(top)?.strip_prefix('/')).unwrap_or(&path);
        bundle.insert(inner, content, executable).map_err(refused)?;
    }
    let (path, text) = find_manifest(&bundle)?;
    let read = if path.to_lowercase().ends_with(".md") {
        markdown::parse(text, top.as_deref())
    } else {
        manifest::parse(text)
    };
    let (skill, warnings) =
        read.map_err(|error| Error { message: format!("{path}: {error}"), ..error }.with("file", path))?;
    Ok((skill, warnings, bundle))
}

fn refused(cause: impl Display) -> Error {
    Code::InvalidSkill.error(format!("the archive is refused: {cause}")).with("step", "format").with("field", "archive")
}

fn too_large(cause: impl Display) -> Error {
    refused(cause).coded(Code::TooLarge)
}

/// The file with a manifest's usual name, or else the only one at the top that reads like a manifest.
fn find_manifest(bundle: &Bundle) -> Result<(&str, &str)> {
    let text = |path: &str| {
        str::from_utf8(bundle.get(path).unwrap_or_default())
            .map_err(|_| refused(format!("{path} is not UTF-8; save it as UTF-8")))
    };
    let top: Vec<&str> = bundle.paths().filter(|path| !path.contains('/')).collect();
    if let Some((_, path)) = top.iter().filter_map(|path| Some((walk::anchor_rank(&path.to_lowercase())?, *path))).min()
    {
        return Ok((path, text(path)?));
    }
    let mut candidates: Vec<_> = top.into_iter().filter(|path| walk::may_hold_skills(&path.to_lowercase())).collect();
    if candidates.len() > 1 {
        let parsed = |path| document::parse(text(path).ok().filter(|text| text.len() <= manifest::MAX_BYTES)?).ok();
        candidates.retain(|path| parsed(*path).is_some_and(|value| file::resembles_manifest(&value)));
    }
    match candidates[..] {
        [path] => Ok((path, text(path)?)),
        [] => Err(refused("it has no skill.yaml or SKILL.md at its top, or in a single top folder")),
        _ => Err(refused(format!("it has several manifests ({}); upload one skill at a time", candidates.join(", ")))),
    }
}

#[derive(Default)]
struct Unpacked {
    /// Each file's content, and whether it is executable.
    files: BTreeMap<String, (Vec<u8>, bool)>,
    bytes: u64,
    entries: usize,
}

#[derive(PartialEq)]
enum Kind {
    File,
    Folder,
    Other,
}

impl Unpacked {
    fn zip(&mut self, bytes: &[u8]) -> Result<()> {
        let mut zip = zip::ZipArchive::new(Cursor::new(bytes)).map_err(refused)?;
        if zip.has_duplicate_names() {
            return Err(refused("it has two files of one name"));
        }
        for index in 0..zip.len() {
            let entry = zip.by_index(index).map_err(refused)?;
            let kind = if entry.is_symlink() {
                Kind::Other
            } else if entry.is_dir() {
                Kind::Folder
            } else {
                Kind::File
            };
            let name = entry.name().map_err(refused)?.into_owned();
            self.add(&name, kind, entry.unix_mode().unwrap_or(0), entry.size(), entry)?;
        }
        Ok(())
    }

    fn tar(&mut self, stream: impl Read) -> Result<()> {
        // The reader buffers long names by itself, so the stream as a whole needs a bound too.
        let mut bounded = stream.take(MAX_BYTES + MAX_ENTRIES as u64 * TAR_BYTES_PER_ENTRY);
        let outcome = self.tar_entries(&mut bounded);
        if bounded.limit() == 0 { Err(too_large("it unpacks to more than its files account for")) } else { outcome }
    }

    fn tar_entries(&mut self, stream: &mut impl Read) -> Result<()> {
        let damaged = |_| refused("it is not a whole zip, tar or tar.gz file");
        let mut tar = tar::Archive::new(stream);
        for entry in tar.entries().map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let kind = match entry.header().entry_type() {
                tar::EntryType::Regular => Kind::File,
                tar::EntryType::Directory | tar::EntryType::XGlobalHeader => Kind::Folder,
                _ => Kind::Other,
            };
            let name =
                str::from_utf8(&entry.path_bytes()).map_err(|_| refused("a file's name is not UTF-8"))?.to_owned();
            self.add(&name, kind, entry.header().mode().unwrap_or(0), entry.size(), entry)?;
        }
        // Reading to the end makes gzip check its sum.
        std::io::copy(tar.into_inner(), &mut std::io::sink()).map(drop).map_err(damaged)
    }

    fn add(&mut self, name: &str, kind: Kind, mode: u32, size: u64, content: impl Read) -> Result<()> {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(size);
        if self.entries > MAX_ENTRIES || self.files.len() > Bundle::MAX_FILES {
            return Err(too_large(format!("it has more than {} files", Bundle::MAX_FILES)));
        } else if self.bytes > MAX_BYTES {
            return Err(too_large(format!("it unpacks to more than {} MiB", MAX_BYTES >> 20)));
        } else if name.len() > 1024 {
            return Err(refused("a file's path is over 1024 bytes"));
        }
        let steps: Vec<_> = name.split(['/', '\\']).filter(|step| !["", "."].contains(step)).collect();
        if name.starts_with(['/', '\\'])
            || steps.contains(&"..")
            || steps.first().is_some_and(|first| first.ends_with(':'))
        {
            return Err(refused(format!("the path {name:?} leaves the skill's folder")));
        } else if kind == Kind::Folder || steps.iter().any(|step| LITTER.contains(step) || step.starts_with("._")) {
            return Ok(());
        } else if kind == Kind::Other {
            return Err(refused(format!("{name:?} is a link or a device; only plain files are taken")));
        }
        let mut bytes = Vec::new();
        content.take(size + 1).read_to_end(&mut bytes).map_err(refused)?;
        if bytes.len() as u64 != size {
            return Err(refused(format!("{name:?} does not have the size that it states")));
        }
        match self.files.insert(steps.join("/"), (bytes, mode & 0o100 != 0)) {
            Some(_) => Err(refused(format!("it has {name:?} twice"))),
            None => Ok(()),
        }
    }

    /// The folder that holds every file, if there is one.
    fn top_folder(&self) -> Option<String> {
        let mut tops = self.files.keys().map(|path| path.split_once('/').map(|(top, _)| top));
        let first = tops.next()??;
        tops.all(|top| top == Some(first)).then(|| first.to_owned())
    }
}
