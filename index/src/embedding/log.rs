//! Embeddings on disk: one append-only file of checksummed records, shared by any number of processes.
//!
//! Writers hold the file's lock. Readers need none, since a record that is torn, damaged or overwritten fails its
//! checksum and counts as absent.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytemuck::{Pod, Zeroable};
use parking_lot::RwLock;

pub type Key = [u8; 16];

/// A full file starts afresh, which sheds texts that are no longer used. 100,000 skills take about a fifth of this.
const LARGEST_FILE: u64 = 2 << 30;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    key: Key,
    length: u32,
    /// Repeats the length with its bits flipped, so that a scan can trust it without reading the payload.
    flipped_length: u32,
    checksum: [u8; 8],
}

const HEADER: usize = size_of::<Header>();

impl Header {
    fn read(bytes: &[u8]) -> Option<Self> {
        Some(bytemuck::pod_read_unaligned::<Self>(bytes.get(..HEADER)?))
            .filter(|header| header.length == !header.flipped_length)
    }

    fn checksum(key: &Key, payload: &[u8]) -> [u8; 8] {
        let mut checksum = [0; 8];
        blake3::Hasher::new().update(key).update(payload).finalize_xof().fill(&mut checksum);
        checksum
    }
}

pub fn write_record(key: Key, payload: &[u8], records: &mut Vec<u8>) {
    let length = payload.len() as u32;
    let header = Header { key, length, flipped_length: !length, checksum: Header::checksum(&key, payload) };
    records.extend_from_slice(bytemuck::bytes_of(&header));
    records.extend_from_slice(payload);
}

/// Takes the first record off `records`, unless it is damaged.
pub fn read_record<'a>(records: &mut &'a [u8]) -> Option<(Key, &'a [u8])> {
    let header = Header::read(records)?;
    let (payload, rest) = records[HEADER..].split_at_checked(header.length as usize)?;
    *records = rest;
    (header.checksum == Header::checksum(&header.key, payload)).then_some((header.key, payload))
}

/// Where each record lies, as far as the file has been scanned.
#[derive(Default)]
struct Places {
    records: HashMap<Key, (u32, u32)>,
    end: u64,
}

impl Places {
    /// Reads on, and returns whether that led exactly to the end of the file.
    fn scan(&mut self, file: &File) -> io::Result<bool> {
        let length = file.metadata()?.len();
        let mut bytes = [0; HEADER];
        while file.read_exact_at(&mut bytes, self.end).is_ok()
            && let Some(header) = Header::read(&bytes)
            && let size = HEADER as u64 + u64::from(header.length)
            && self.end + size <= length.min(u32::MAX.into())
        {
            self.records.insert(header.key, (self.end as u32, size as u32));
            self.end += size;
        }
        Ok(self.end == length)
    }
}

pub struct Log {
    file: File,
    places: RwLock<Places>,
}

impl Log {
    pub fn open(folder: &Path, name: &str) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(folder.join(name))?;
        Ok(Self { file, places: RwLock::default() })
    }

    /// Finds what other processes have added.
    pub fn refresh(&self) -> io::Result<()> {
        self.places.write().scan(&self.file).map(drop)
    }

    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let (offset, size) = *self.places.read().records.get(key)?;
        let mut record = vec![0; size as usize];
        self.file.read_exact_at(&mut record, offset.into()).ok()?;
        read_record(&mut record.as_slice()).filter(|(found, _)| found == key).map(|(_, payload)| payload.to_vec())
    }

    /// Adds records that [`write_record`] made. A later record replaces an earlier one with its key.
    pub fn append(&self, records: &[u8]) -> io::Result<()> {
        let mut places = self.places.write();
        self.file.lock()?;
        let appended = self.append_locked(&mut places, records);
        self.file.unlock().and(appended)
    }

    fn append_locked(&self, places: &mut Places, records: &[u8]) -> io::Result<()> {
        if !places.scan(&self.file)? {
            // Either another process has started the file afresh, or what follows the last good record is damaged.
            *places = Places::default();
            places.scan(&self.file)?;
            self.file.set_len(places.end)?;
        }
        if places.end > LARGEST_FILE {
            *places = Places::default();
            self.file.set_len(0)?;
        }
        self.file.write_all_at(records, places.end)?;
        places.scan(&self.file).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(log: &Log, number: u8) {
        let mut record = Vec::new();
        write_record([number; 16], &[number; 40], &mut record);
        log.append(&record).unwrap();
    }

    #[test]
    fn two_handles_share_one_file() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = [(); 2].map(|()| Log::open(folder.path(), "log").unwrap());
        put(&first, 1);
        put(&second, 2);
        first.refresh().unwrap();
        assert_eq!((first.get(&[2; 16]), second.get(&[1; 16])), (Some(vec![2; 40]), Some(vec![1; 40])));
    }

    #[test]
    fn damage_anywhere_gives_misses_and_heals() {
        let folder = tempfile::tempdir().unwrap();
        let (path, open) = (folder.path().join("log"), || Log::open(folder.path(), "log").unwrap());
        (1..=3).for_each(|number| put(&open(), number));
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 0x41;
            for damaged in [&flipped[..], &whole[..at]] {
                fs::write(&path, damaged).unwrap();
                let log = open();
                log.refresh().unwrap();
                let lost: Vec<u8> = (1..=3).filter(|&number| log.get(&[number; 16]).is_none()).collect();
                assert!(!lost.is_empty());
                lost.into_iter().for_each(|number| put(&log, number));
                assert!((1..=3).all(|number| log.get(&[number; 16]) == Some(vec![number; 40])));
            }
        }
    }
}
