use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use skillroute::error::Code;
use skillroute::import::{archive, is_archive};
use skillroute_executor::Bundle;
use zip::write::SimpleFileOptions;

use crate::{FORM_1, SKILL_MD, assert_says};

pub fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, text) in files {
        zip.start_file(*path, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Written by hand, since the builder refuses the paths that these tests are about.
fn header(path: &str, kind: tar::EntryType, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header
}

pub fn tar(files: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, text) in files {
        tar.append(&header(path, tar::EntryType::Regular, text.len() as u64), text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(bytes).unwrap();
    gzip.finish().unwrap()
}

fn every_kind(files: &[(&str, &str)]) -> [Vec<u8>; 3] {
    [zip(files), tar(files), gzip(&tar(files))]
}

#[test]
fn the_kind_and_layout_of_an_archive_make_no_difference() {
    let flat = [("./fx.yaml", FORM_1), ("rates.json", "{}"), ("lib/a.py", "a")];
    let nested =
        [("fx/fx.yaml", FORM_1), ("fx/rates.json", "{}"), ("fx\\lib\\a.py", "a"), ("__MACOSX/fx/._fx.yaml", "")];
    for bytes in every_kind(&flat).iter().chain(&every_kind(&nested)) {
        assert!(is_archive(bytes));
        let (skill, _, bundle) = archive(bytes).unwrap();
        assert_eq!(skill.name, "fx_rate");
        assert_eq!(bundle.paths().collect::<Vec<_>>(), ["fx.yaml", "lib/a.py", "rates.json"]);
    }
    assert_eq!(archive(&zip(&[("pdf/SKILL.md", SKILL_MD)])).unwrap().0.name, "pdf");
    assert!(!is_archive(FORM_1.as_bytes()));
}

#[test]
fn a_wrong_layout_is_explained() {
    assert_says(archive(&zip(&[("a/skill.yaml", FORM_1), ("b/skill.yaml", FORM_1)])).unwrap_err(), "no skill.yaml");
    assert_says(archive(&zip(&[("a.yaml", FORM_1), ("b.yaml", FORM_1)])).unwrap_err(), "several manifests");
    assert_says(archive(&tar(&[("skill.yaml", FORM_1), ("./skill.yaml", "")])).unwrap_err(), "twice");
    assert_says(archive(&zip(&[("skill.yaml", "name: a")])).unwrap_err(), "skill.yaml: `description`");
}

#[test]
fn nothing_escapes_the_folder() {
    for path in ["../up.py", "a/../../up.py", "/top.py", "..\\up.py", "C:\\top.py"] {
        for bytes in every_kind(&[("skill.yaml", FORM_1), (path, "")]) {
            assert_says(archive(&bytes).unwrap_err(), "leaves the skill's folder");
        }
    }
    for kind in [tar::EntryType::Symlink, tar::EntryType::Link, tar::EntryType::Fifo] {
        assert_says(archive(header("a", kind, 0).as_bytes()).unwrap_err(), "link or a device");
    }
    let mut linked = zip::ZipWriter::new(Cursor::new(Vec::new()));
    linked.add_symlink("a", "../b", SimpleFileOptions::default()).unwrap();
    assert_says(archive(&linked.finish().unwrap().into_inner()).unwrap_err(), "link or a device");
}

#[test]
fn bombs_are_refused() {
    let zeros = gzip(&vec![0; 1 << 20]).repeat(1_000);
    let with_zeros = |kind| [gzip(header("a", kind, 1_000 << 20).as_bytes()), zeros.clone()].concat();
    let many = header("a/", tar::EntryType::Directory, 0).as_bytes().repeat(5 * Bundle::MAX_FILES);
    for bytes in [with_zeros(tar::EntryType::Regular), with_zeros(tar::EntryType::GNULongName), zeros.clone(), many] {
        assert_eq!(archive(&bytes).unwrap_err().code, Code::TooLarge);
    }
}

#[test]
fn a_zip_that_lies_about_a_size_is_refused() {
    let mut bytes = zip(&[("skill.yaml", &" ".repeat(1 << 20))]);
    let directory = bytes.windows(4).position(|magic| magic == b"PK\x01\x02").unwrap();
    bytes[directory + 24..][..4].copy_from_slice(&10_u32.to_le_bytes());
    assert_says(archive(&bytes).unwrap_err(), "the archive is refused");
}

#[test]
fn a_cut_archive_is_refused() {
    for bytes in every_kind(&[("skill.yaml", FORM_1)]) {
        assert_says(archive(&bytes[..bytes.len() / 3]).unwrap_err(), "the archive is refused");
    }
}
