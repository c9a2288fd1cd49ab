//! A skill's files as one value that is named by its content.

use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

/// Starts the canonical bytes, and names their layout.
const MAGIC: &[u8] = b"skillroute-bundle-1\n";
/// Leaves room for the unpacking folder inside macOS's 1,024-byte limit on paths.
const MAX_PATH_BYTES: usize = 512;
/// What common file systems allow for one name.
const MAX_NAME_BYTES: usize = 255;

/// A skill's files. Paths are relative, `/`-separated and cannot leave the folder they are unpacked in.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Bundle {
    files: BTreeMap<String, File>,
    bytes: u64,
}

#[derive(Clone, PartialEq, Eq)]
struct File {
    bytes: Vec<u8>,
    executable: bool,
}

/// Why files do not make a [`Bundle`].
#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error("the path {path:?} {reason}")]
    BadPath { path: String, reason: &'static str },
    #[error("a skill's files may take {} MiB in all; leave large data outside and grant its path", Bundle::MAX_BYTES >> 20)]
    TooLarge,
    #[error("a skill may have {} files at most", Bundle::MAX_FILES)]
    TooManyFiles,
    #[error("the skill's stored files are damaged")]
    Damaged,
    #[error("cannot read {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
}

impl Bundle {
    /// The most that the files' contents may add up to.
    pub const MAX_BYTES: u64 = 64 << 20;
    /// The most files that a bundle may hold.
    pub const MAX_FILES: usize = 10_000;
    /// The most that [`Bundle::to_bytes`] returns.
    pub const MAX_ENCODED_BYTES: usize =
        MAGIC.len() + Self::MAX_BYTES as usize + Self::MAX_FILES * (MAX_PATH_BYTES + 9);

    /// Reads a folder, leaving out dot files (`.git`, `.env`), `__pycache__` and virtual environments.
    ///
    /// A link stands for its target if the target is a file that would be read anyway. Other links are left out.
    pub fn from_dir(folder: &Path) -> Result<Bundle, BundleError> {
        let root = folder.canonicalize().map_err(unreadable(folder))?;
        let mut bundle = Bundle::default();
        let mut links = Vec::new();
        let mut folders = vec![root.clone()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(&folder).map_err(unreadable(&folder))? {
                let entry = entry.map_err(unreadable(&folder))?;
                let path = entry.path();
                let kind = entry.file_type().map_err(unreadable(&path))?;
                if is_left_out(&path) {
                    continue;
                } else if kind.is_dir() {
                    folders.push(path);
                } else if kind.is_symlink() {
                    links.push(path);
                } else if kind.is_file() {
                    let file = read_file(&path).map_err(unreadable(&path))?;
                    bundle.insert(relative(&root, &path)?, file.bytes, file.executable)?;
                }
            }
        }
        for link in links {
            let target = link.canonicalize().ok().and_then(|target| bundle.files.get(relative(&root, &target).ok()?));
            if let Some(file) = target.cloned() {
                bundle.insert(relative(&root, &link)?, file.bytes, file.executable)?;
            }
        }
        Ok(bundle)
    }

    /// Adds a file, or replaces the one at `path`. An error leaves the bundle as it was.
    pub fn insert(&mut self, path: &str, bytes: Vec<u8>, executable: bool) -> Result<(), BundleError> {
        if let Some(reason) = self.fault_in(path) {
            return Err(BundleError::BadPath { path: path.chars().take(MAX_PATH_BYTES).collect(), reason });
        }
        let replaced = self.get(path).map(<[u8]>::len);
        if replaced.is_none() && self.files.len() == Self::MAX_FILES {
            return Err(BundleError::TooManyFiles);
        }
        let total = self.bytes - replaced.unwrap_or(0) as u64 + bytes.len() as u64;
        if total > Self::MAX_BYTES {
            return Err(BundleError::TooLarge);
        }
        self.bytes = total;
        self.files.insert(path.to_owned(), File { bytes, executable });
        Ok(())
    }

    /// The contents of the file at `path`.
    pub fn get(&self, path: &str) -> Option<&[u8]> {
        self.files.get(path).map(|file| file.bytes.as_slice())
    }

    /// Every file's path, in byte order.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// The BLAKE3 hash of [`Bundle::to_bytes`], in hex.
    pub fn digest(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        self.encode(|bytes| _ = hasher.update(bytes));
        hasher.finalize().to_hex().to_string()
    }

    /// The canonical bytes: equal bundles give equal bytes, in every version of this crate.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut encoded = Vec::new();
        self.encode(|bytes| encoded.extend_from_slice(bytes));
        encoded
    }

    /// Reads what [`Bundle::to_bytes`] wrote, and nothing else.
    pub fn from_bytes(encoded: &[u8]) -> Result<Bundle, BundleError> {
        let mut rest = encoded.strip_prefix(MAGIC).ok_or(BundleError::Damaged)?;
        let mut bundle = Bundle::default();
        let mut previous = "";
        while let Some(&executable) = rest.split_off_first() {
            let path = str::from_utf8(take_field(&mut rest)?).map_err(|_| BundleError::Damaged)?;
            if executable > 1 || path <= previous {
                return Err(BundleError::Damaged);
            }
            bundle.insert(path, take_field(&mut rest)?.to_vec(), executable == 1)?;
            previous = path;
        }
        Ok(bundle)
    }

    /// Writes the files under `folder`.
    pub fn unpack(&self, folder: &Path) -> io::Result<()> {
        for (path, file) in &self.files {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(&path, &file.bytes)?;
            fs::set_permissions(&path, fs::Permissions::from_mode(if file.executable { 0o755 } else { 0o644 }))?;
        }
        Ok(())
    }

    /// After the magic, for each file: its executable flag, then its path and contents, each behind a 32-bit length.
    fn encode(&self, mut write: impl FnMut(&[u8])) {
        write(MAGIC);
        for (path, file) in &self.files {
            write(&[u8::from(file.executable)]);
            for field in [path.as_bytes(), &file.bytes] {
                write(&(field.len() as u32).to_le_bytes());
                write(field);
            }
        }
    }

    fn fault_in(&self, path: &str) -> Option<&'static str> {
        let as_folder = format!("{path}/");
        let is_folder = self.files.range(as_folder.clone()..).next().is_some_and(|(p, _)| p.starts_with(&as_folder));
        if path.len() > MAX_PATH_BYTES || path.split('/').any(|name| name.len() > MAX_NAME_BYTES) {
            Some("is too long")
        } else if path.split('/').any(|name| matches!(name, "" | "." | "..")) {
            Some("must be relative, without `.`, `..` or empty parts")
        } else if path.contains(|c: char| c == '\\' || c.is_control()) {
            Some("has a backslash or a control character")
        } else if is_folder || path.match_indices('/').any(|(end, _)| self.files.contains_key(&path[..end])) {
            Some("uses one name for both a file and a folder")
        } else {
            None
        }
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.files.iter().map(|(path, file)| (path, file.bytes.len()))).finish()
    }
}

fn is_left_out(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let is_environment = ["pyvenv.cfg", "conda-meta"].iter().any(|marker| path.join(marker).exists());
    name.starts_with(b".") || name == b"__pycache__" || is_environment
}

/// Stops one byte past the limit, so that a huge file is refused without being read.
fn read_file(path: &Path) -> io::Result<File> {
    let file = fs::File::open(path)?;
    let executable = file.metadata()?.permissions().mode() & 0o100 != 0;
    let mut bytes = Vec::new();
    file.take(Bundle::MAX_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(File { bytes, executable })
}

fn relative<'a>(root: &Path, path: &'a Path) -> Result<&'a str, BundleError> {
    let inside = path.strip_prefix(root).ok().and_then(Path::to_str);
    inside.ok_or_else(|| BundleError::BadPath { path: path.display().to_string(), reason: "is not UTF-8" })
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> BundleError {
    move |source| BundleError::Unreadable { path: path.to_owned(), source }
}

fn take_field<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], BundleError> {
    let (length, tail) = rest.split_first_chunk().ok_or(BundleError::Damaged)?;
    *rest = tail;
    rest.split_off(..u32::from_le_bytes(*length) as usize).ok_or(BundleError::Damaged)
}
