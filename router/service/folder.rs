//! The data folder's own files: the admin token, and the address of the server that is running on it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::access::token;
use crate::document::{self, Readers};
use crate::error::{Code, Context, Result};

#[derive(Clone)]
pub struct DataFolder(PathBuf);

/// Says where a server listens, for as long as it is held.
pub struct Announcement {
    _lock: File,
}

impl DataFolder {
    /// A folder that need not exist.
    pub fn at(path: &Path) -> Self {
        Self(path.into())
    }

    /// Makes the folder, for its owner alone, unless it is there.
    pub fn create(path: &Path) -> Result<Self> {
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
        made.context(Code::StorageUnavailable, format!("cannot make the data folder {}", path.display()))?;
        Ok(Self::at(path))
    }

    /// Whether a SQLite registry has been made here.
    pub fn has_registry(&self) -> bool {
        self.0.join(crate::store::SQLITE_FILE).exists()
    }

    pub fn admin_token_file(&self) -> PathBuf {
        self.0.join("admin.token")
    }

    pub fn admin_token(&self) -> Option<String> {
        fs::read_to_string(self.admin_token_file()).ok().map(|text| text.trim().to_owned()).filter(|it| !it.is_empty())
    }

    /// The folder's admin token. It gets a new one, readable only by its owner, if it has none or that is `revoked`.
    pub(super) fn admin_token_or_new(&self, revoked: impl Fn(&str) -> bool) -> Result<String> {
        let attempt = || -> std::io::Result<String> {
            let turn = File::open(&self.0)?;
            turn.lock()?;
            if let Some(secret) = self.admin_token().filter(|secret| !revoked(secret)) {
                return Ok(secret);
            }
            let secret = token::generate();
            document::write_whole(&self.admin_token_file(), format!("{secret}\n").as_bytes(), Readers::Owner)?;
            Ok(secret)
        };
        attempt().context(Code::StorageUnavailable, format!("cannot write {}", self.admin_token_file().display()))
    }

    /// Lets the command line find a server at `url`. Of several on one folder, the first is the one found.
    pub fn announce(&self, url: &str) -> Option<Announcement> {
        let mut file = File::options().create(true).append(true).open(self.address_file()).ok()?;
        file.try_lock().ok()?;
        file.set_len(0).and_then(|()| writeln!(file, "{url}")).ok()?;
        Some(Announcement { _lock: file })
    }

    /// The address of the server on this folder. A file that no one holds was left by a server that is gone, and
    /// whatever has its port now must not be sent a token.
    pub fn server(&self) -> Option<String> {
        let file = File::open(self.address_file()).ok()?;
        file.try_lock_shared().err()?;
        std::io::read_to_string(file).ok().map(|url| url.trim().to_owned())
    }

    fn address_file(&self) -> PathBuf {
        self.0.join("server.url")
    }
}
