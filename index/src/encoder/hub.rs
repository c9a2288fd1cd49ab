//! A model's files: from a folder, or from the Hugging Face hub by way of the cache that its other clients use.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use ureq::http::StatusCode;

use super::{Loaded, http_client};

/// A download that breaks off is resumed this many times before giving up.
const ATTEMPTS: usize = 3;

/// Smaller files arrive too soon to need a progress bar.
const LARGE_FILE: u64 = 1 << 20;

pub enum Files {
    Folder(PathBuf),
    Hub(Repository),
}

impl Files {
    /// A folder if one has this name, and otherwise a repository of the hub.
    pub fn locate(model: &str) -> Loaded<Self> {
        if Path::new(model).is_dir() {
            return Ok(Self::Folder(model.into()));
        }
        if model.split('/').count() > 2 || !model.split('/').all(is_plain) {
            return Err("there is no such folder, and it is not a hub name such as owner/model".into());
        }
        Ok(Self::Hub(Repository::new(model, Hub::from_environment()?)))
    }

    /// Where `file` lies, after fetching it if need be; `None` if the model has no such file.
    pub fn find(&self, file: &str) -> Loaded<Option<PathBuf>> {
        if !file.split('/').all(is_plain) {
            return Err(format!("it refers to {file}, which is outside the model").into());
        }
        match self {
            Self::Folder(folder) => Ok(Some(folder.join(file)).filter(|path| path.is_file())),
            Self::Hub(repository) => repository.find(file),
        }
    }

    pub fn would_fetch(&self, file: &str) -> bool {
        let Self::Hub(repository) = self else { return false };
        let cached = repository.commit().is_some_and(|commit| repository.path("snapshots", &commit, file).exists());
        !cached && !repository.hub.offline
    }

    pub fn require(&self, file: &str) -> Loaded<PathBuf> {
        self.find(file)?.ok_or_else(|| match self {
            Self::Hub(Repository { hub, .. }) if hub.offline => {
                format!("{file} is not in {} and HF_HUB_OFFLINE is set", hub.cache.display()).into()
            }
            Self::Hub(Repository { hub, .. }) => format!("{} has no {file} under that name", hub.endpoint).into(),
            Self::Folder(_) => format!("the folder has no {file}").into(),
        })
    }
}

/// Whether `part` is safe as one step of a path or a URL.
fn is_plain(part: &str) -> bool {
    part.starts_with(|c: char| c.is_ascii_alphanumeric())
        && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

struct Hub {
    endpoint: String,
    cache: PathBuf,
    token: Option<String>,
    offline: bool,
}

impl Hub {
    fn from_environment() -> Loaded<Self> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let caches = variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
        let home = variable("HF_HOME").map(PathBuf::from).or_else(|| Some(caches?.join("huggingface")));
        let cache = variable("HF_HUB_CACHE").map(PathBuf::from).or_else(|| Some(home?.join("hub")));
        Ok(Self {
            endpoint: variable("HF_ENDPOINT")
                .map_or("https://huggingface.co".into(), |url| url.trim_end_matches('/').into()),
            cache: cache.ok_or("there is no home folder to keep it in; set HF_HOME")?,
            token: variable("HF_TOKEN"),
            offline: variable("HF_HUB_OFFLINE")
                .is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "true" | "yes" | "on")),
        })
    }
}

pub struct Repository {
    name: String,
    folder: PathBuf,
    hub: Hub,
    client: ureq::Agent,
}

impl Repository {
    fn new(name: &str, hub: Hub) -> Self {
        let folder = hub.cache.join(format!("models--{}", name.replace('/', "--")));
        let client = http_client().timeout_per_read(Some(Duration::from_secs(120))).build().into();
        Self { name: name.to_owned(), folder, hub, client }
    }

    /// The commit that the cache holds. Every file comes from it, so a model never changes under its user.
    fn commit(&self) -> Option<String> {
        Some(fs::read_to_string(self.folder.join("refs/main")).ok()?.trim().to_owned())
            .filter(|commit| is_plain(commit))
    }

    fn path(&self, area: &str, commit: &str, file: &str) -> PathBuf {
        self.folder.join(area).join(commit).join(file)
    }

    fn find(&self, file: &str) -> Loaded<Option<PathBuf>> {
        if let Some(commit) = self.commit() {
            let path = self.path("snapshots", &commit, file);
            match fs::canonicalize(&path) {
                Ok(blob) if self.is_intact(&blob)? => return Ok(Some(path)),
                Ok(blob) if self.hub.offline => {
                    return Err(format!("{} is damaged; unset HF_HUB_OFFLINE to fetch it again", blob.display()).into());
                }
                Ok(blob) => tracing::warn!("{} is damaged; fetching it again", blob.display()),
                Err(_) if self.path(".no_exist", &commit, file).exists() => return Ok(None),
                Err(_) => {}
            }
        }
        if self.hub.offline {
            return Ok(None);
        }
        let url = format!(
            "{}/{}/resolve/{}/{file}",
            self.hub.endpoint,
            self.name,
            self.commit().as_deref().unwrap_or("main")
        );
        self.fetch(&url, file).map_err(|cause| format!("fetching {url} into {}: {cause}", self.folder.display()).into())
    }

    fn fetch(&self, url: &str, file: &str) -> Loaded<Option<PathBuf>> {
        // The headers that describe a file are on the hub's own answer, not on the one it redirects to.
        let answer = self.authorized(self.client.head(url)).config().max_redirects(0).build().call()?;
        if answer.status() == StatusCode::NOT_FOUND {
            if let Some(commit) = self.commit() {
                write(&self.path(".no_exist", &commit, file), "")?;
            }
            return Ok(None);
        }
        refuse_failure(answer.status())?;
        let header = |name: &str| {
            let value = answer.headers().get(name)?.to_str().ok()?;
            Some(value.trim_start_matches("W/").trim_matches('"')).filter(|value| is_plain(value))
        };
        let commit = header("x-repo-commit").ok_or("the answer names no commit; the model may have been renamed")?;
        let etag = header("x-linked-etag").or_else(|| header("etag")).ok_or("the answer has no ETag")?;
        let blob = self.folder.join("blobs").join(etag);
        self.download(url, file, &blob)?;

        let path = self.path("snapshots", commit, file);
        let target = PathBuf::from("../".repeat(file.split('/').count() + 1)).join("blobs").join(etag);
        create_parent(&path)?;
        match std::os::unix::fs::symlink(target, &path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => write(&self.folder.join("refs/main"), commit)?,
        }
        Ok(Some(path))
    }

    /// Makes `blob` whole. One process downloads while the others wait, and a broken download goes on where it stopped.
    fn download(&self, url: &str, file: &str, blob: &Path) -> Loaded<()> {
        let lock = self.folder.join(".skillroute/lock");
        create_parent(&lock)?;
        let lock = File::create(lock)?;
        lock.lock()?;
        if blob.exists() && self.is_intact(blob)? {
            return Ok(());
        }
        create_parent(blob)?;
        let partial = blob.with_added_extension("partial");
        let mut outcome = Ok(());
        for _ in 0..ATTEMPTS {
            outcome = self.resume(url, file, &partial).and_then(|()| {
                fs::rename(&partial, blob)?;
                if self.is_intact(blob)? { Ok(()) } else { Err("what arrived does not match its checksum".into()) }
            });
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    fn resume(&self, url: &str, file: &str, partial: &Path) -> Loaded<()> {
        let mut output = File::options().create(true).append(true).open(partial)?;
        let mut request = self.authorized(self.client.get(url)).header("accept-encoding", "identity");
        if let held @ 1.. = output.metadata()?.len() {
            request = request.header("range", format!("bytes={held}-"));
        }
        let answer = request.call()?;
        if matches!(answer.status(), StatusCode::OK | StatusCode::RANGE_NOT_SATISFIABLE) {
            output.set_len(0)?;
        }
        refuse_failure(answer.status())?;
        let held = output.metadata()?.len();
        let bar =
            progress_bar(&format!("{}/{file}", self.name), held, held + answer.body().content_length().unwrap_or(0))?;
        io::copy(&mut bar.wrap_read(answer.into_body().into_reader()), &mut output)?;
        bar.finish_and_clear();
        Ok(output.sync_all()?)
    }

    fn authorized<B>(&self, request: ureq::RequestBuilder<B>) -> ureq::RequestBuilder<B> {
        match &self.hub.token {
            Some(token) => request.header("authorization", format!("Bearer {token}")),
            None => request,
        }
    }

    /// Large files are named by their SHA-256. One is hashed again only when its size or time has changed.
    fn is_intact(&self, blob: &Path) -> Loaded<bool> {
        let Some(expected) = blob.file_name().and_then(|name| name.to_str()).filter(|name| name.len() == 64) else {
            return Ok(true);
        };
        let metadata = blob.metadata()?;
        let stamp = format!("{} {:?}", metadata.len(), metadata.modified()?);
        let receipt = self.folder.join(".skillroute").join(expected);
        if fs::read_to_string(&receipt).is_ok_and(|checked| checked == stamp) {
            return Ok(true);
        }
        let intact = sha256(blob)? == expected;
        if intact && let Err(error) = write(&receipt, &stamp) {
            tracing::debug!("the model cache is read-only, so it is verified at every start: {error}");
        }
        Ok(intact)
    }
}

fn refuse_failure(status: StatusCode) -> Loaded<()> {
    match status.as_u16() {
        401 | 403 => Err(format!("{status}; check the name, and set HF_TOKEN if the model is private").into()),
        400.. => Err(status.to_string().into()),
        _ => Ok(()),
    }
}

/// A bar on a terminal's standard error, and one line on any other.
fn progress_bar(name: &str, done: u64, total: u64) -> Loaded<ProgressBar> {
    if total < LARGE_FILE {
        return Ok(ProgressBar::hidden());
    }
    eprintln!("Downloading {name} ({})", indicatif::DecimalBytes(total));
    let style = ProgressStyle::with_template("{wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left")?;
    Ok(ProgressBar::new(total).with_style(style).with_position(done))
}

fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 20]);
    while let read @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..read]);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

fn create_parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).map(|()| parent)
}

/// Writes a small file so that no other process sees half of it.
fn write(path: &Path, text: &str) -> io::Result<()> {
    let draft = create_parent(path)?.join(format!(".draft-{:x}", rand::random::<u64>()));
    fs::write(&draft, text)?;
    fs::rename(draft, path)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;
    use crate::encoder::mock::{header, response, serve};

    const WEIGHTS: &[u8] = b"0123456789 the weights of a very small model";

    /// A hub with one file, whose downloads break off after `allowed` bytes. Also returns its count of requests.
    fn repository(cache: &Path, allowed: usize, offline: bool) -> (Repository, Arc<AtomicUsize>) {
        let requests = Arc::new(AtomicUsize::new(0));
        let counted = requests.clone();
        let etag: String = Sha256::digest(WEIGHTS).iter().map(|byte| format!("{byte:02x}")).collect();
        let endpoint = serve(move |head, _| {
            counted.fetch_add(1, SeqCst);
            let start = header(head, "range: bytes=").map_or(0, |range| range.trim_end_matches('-').parse().unwrap());
            let status = if !head.contains("/weights ") { 404 } else { [200, 206][usize::from(start > 0)] };
            let body = if head.starts_with("get") { &WEIGHTS[start..] } else { &[] };
            let mut answer = response(status, &format!("x-repo-commit: abc\r\netag: \"{etag}\"\r\n"), body);
            answer.truncate(answer.len() - body.len().saturating_sub(allowed));
            answer
        });
        (Repository::new("team/model", Hub { endpoint, cache: cache.into(), token: None, offline }), requests)
    }

    fn fetch(repository: &Repository) -> Loaded<Vec<u8>> {
        Ok(fs::read(repository.find("weights")?.unwrap())?)
    }

    #[test]
    fn a_broken_download_fails_clearly_and_then_resumes() {
        let cache = tempfile::tempdir().unwrap();
        let (hub, _) = repository(cache.path(), 10, false);
        assert!(fetch(&hub).unwrap_err().to_string().contains("/team/model/resolve/main/weights"));
        assert_eq!(fetch(&hub).unwrap(), WEIGHTS);
    }

    #[test]
    fn what_is_cached_needs_no_network() {
        let cache = tempfile::tempdir().unwrap();
        let (hub, requests) = repository(cache.path(), usize::MAX, false);
        let ask = || (fetch(&hub).unwrap(), hub.find("absent").unwrap(), requests.load(SeqCst));
        assert_eq!(ask(), (WEIGHTS.to_vec(), None, 3));
        assert_eq!(ask(), (WEIGHTS.to_vec(), None, 3));
    }

    #[test]
    fn a_damaged_file_is_fetched_again_or_reported() {
        let cache = tempfile::tempdir().unwrap();
        let (hub, _) = repository(cache.path(), usize::MAX, false);
        fs::write(hub.find("weights").unwrap().unwrap(), "rubbish").unwrap();
        let (offline, requests) = repository(cache.path(), usize::MAX, true);
        assert!(fetch(&offline).unwrap_err().to_string().contains("is damaged"));
        assert_eq!(requests.load(SeqCst), 0);
        assert_eq!(fetch(&hub).unwrap(), WEIGHTS);
    }
}
