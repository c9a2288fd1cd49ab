//! A skill's files at the moment of a call: from the registry by digest, or from its folder as that now stands.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use moka::sync::Cache;
use serde_json::{Value, json};
use skillroute_executor::Bundle;

use crate::catalog::{Entry, Listing, Source, blocking};
use crate::error::{Code, Context, Result};
use crate::store::{Blob, Store};

/// How much of the local folders' contents is kept in memory.
const CACHED_BYTES: u64 = 256 << 20;

/// One version's files. A call keeps them to its end, whatever changes meanwhile.
#[derive(Clone)]
pub(super) struct Files {
    pub digest: String,
    /// Registered code is fetched only when it is needed, which is once for an executor.
    read: Option<Arc<Bundle>>,
}

pub(super) struct Folders {
    /// With the fingerprint that they were read under.
    cache: Cache<PathBuf, (u64, Files)>,
    data: PathBuf,
}

impl Folders {
    pub fn new(data: &Path) -> Self {
        let weight = |_: &_, (_, files): &(u64, Files)| {
            let bundle = files.read.as_deref().into_iter();
            bundle.flat_map(|it| it.paths().filter_map(|path| it.get(path))).map(<[u8]>::len).sum::<usize>() as u32
        };
        let data = data.canonicalize().unwrap_or_else(|_| data.into());
        Self { cache: Cache::builder().max_capacity(CACHED_BYTES).weigher(weight).build(), data }
    }

    /// `None` for a skill that has no files.
    pub async fn files(self: &Arc<Self>, listing: &Listing, entry: &Entry) -> Result<Option<Files>> {
        match &listing.source {
            Source::File { folder: Some(folder), .. } => {
                let (folders, folder) = (self.clone(), folder.clone());
                blocking(move || folders.read(&folder)).await.map(Some)
            }
            _ => Ok(entry.code.clone().map(|digest| Files { digest, read: None })),
        }
    }

    /// Looking at every file's times on each call is what makes new code take effect at once.
    fn read(&self, folder: &Path) -> Result<Files> {
        let fingerprint = fingerprint(folder);
        if let Some((_, files)) = self.cache.get(folder).filter(|(known, _)| *known == fingerprint) {
            return Ok(files);
        }
        let unreadable = "cannot read the skill's folder";
        let real = folder.canonicalize().context(Code::Unavailable, unreadable)?;
        if self.data.strip_prefix(real).is_ok_and(|inside| !inside.iter().any(is_dotted)) {
            return Err(
                Code::Unavailable.error("the data folder is inside this skill's folder, which it may read: move one")
            );
        }
        let bundle = Bundle::from_dir(folder).context(Code::Unavailable, unreadable)?;
        let files = Files { digest: bundle.digest(), read: Some(Arc::new(bundle)) };
        self.cache.insert(folder.into(), (fingerprint, files.clone()));
        Ok(files)
    }
}

fn is_dotted(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

fn fingerprint(folder: &Path) -> u64 {
    let walk = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let skipped = |entry: &walkdir::DirEntry| {
        is_dotted(entry.file_name()) || (entry.file_type().is_dir() && entry.path().join("pyvenv.cfg").exists())
    };
    let mut hasher = DefaultHasher::new();
    let entries = walk.filter_entry(|entry| entry.depth() == 0 || !skipped(entry));
    for entry in entries.flatten().take(4 * Bundle::MAX_FILES) {
        let stamp = entry.metadata().ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
        (entry.path(), stamp).hash(&mut hasher);
    }
    hasher.finish()
}

impl Files {
    pub async fn bundle(&self, store: &Store, skill: &str) -> Result<Arc<Bundle>> {
        if let Some(bundle) = &self.read {
            return Ok(bundle.clone());
        }
        let gone = || Code::Unavailable.error(format!("the code of `{skill}` is gone: it was retired"));
        store.code(&Blob::code(skill, &self.digest)).await?.map(Arc::new).ok_or_else(gone)
    }
}

/// What calling a SKILL.md skill answers: its instructions and the list of its files, or the one `file` asked for.
pub(super) fn instructions(entry: &Entry, bundle: &Bundle, file: Option<&str>) -> Result<Value> {
    let listed: Vec<_> = bundle.paths().filter(|path| !path.eq_ignore_ascii_case("SKILL.md")).collect();
    let Some(file) = file.map(|file| file.trim_start_matches("./")).filter(|file| !file.is_empty()) else {
        let mut answer = json!({"instructions": entry.skill.body, "files": listed});
        if !listed.is_empty() {
            answer["to_read_a_file"] = "Call this skill again with {\"file\": PATH}.".into();
        }
        return Ok(answer);
    };
    let bytes = bundle.get(file).ok_or_else(|| {
        let message = format!("`file`: this skill has no `{file}`; its files are: {}", listed.join(", "));
        Code::InvalidArguments.error(message).with("field", "file")
    })?;
    Ok(match str::from_utf8(bytes) {
        Ok(text) => json!({"file": file, "content": text}),
        Err(_) => json!({"file": file, "base64": BASE64_STANDARD.encode(bytes)}),
    })
}
