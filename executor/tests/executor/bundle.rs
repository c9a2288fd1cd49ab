use std::fs;
use std::os::unix::fs::symlink;

use skillroute_executor::{Bundle, BundleError};

use crate::fixture::bundle;

#[test]
fn the_canonical_bytes_are_fixed_whatever_the_order_of_insertion() {
    let files = bundle(&[("b/c", "#!"), ("a", "x")]);
    assert_eq!(files.to_bytes(), b"skillroute-bundle-1\n\0\x01\0\0\0a\x01\0\0\0x\x01\x03\0\0\0b/c\x02\0\0\0#!");
    assert_eq!(files.digest(), blake3::hash(&files.to_bytes()).to_hex().as_str());
    assert_eq!(Bundle::from_bytes(&files.to_bytes()).unwrap(), files);
}

#[test]
fn damaged_bytes_are_refused_or_are_the_canonical_form_of_another_bundle() {
    let bytes = bundle(&[("a", "x"), ("b/发票.py", "y")]).to_bytes();
    for index in 0..bytes.len() {
        let replaced =
            [0, 1, 2, b'/', b'.', b'z', 0xFF].map(|byte| [&bytes[..index], &[byte], &bytes[index + 1..]].concat());
        for damaged in replaced.iter().map(Vec::as_slice).chain([&bytes[..index]]) {
            assert!(Bundle::from_bytes(damaged).ok().is_none_or(|read| read.to_bytes() == damaged));
        }
    }
}

#[test]
fn paths_that_escape_or_collide_are_refused() {
    let mut files = bundle(&[("file", ""), ("folder/inner", "")]);
    for path in
        ["", "/etc/x", "../x", "a/../../x", "./a", "a//b", "a/", "a\\b", "a\0", "file/x", "folder", &"n".repeat(256)]
    {
        assert!(matches!(files.insert(path, vec![], false), Err(BundleError::BadPath { .. })), "{path:?}");
    }
    assert_eq!(files.paths().count(), 2);
}

#[test]
fn size_and_count_are_limited() {
    let mut files = Bundle::default();
    files.insert("0", vec![0; Bundle::MAX_BYTES as usize], false).unwrap();
    assert!(matches!(files.insert("1", vec![0], false), Err(BundleError::TooLarge)));
    (0..Bundle::MAX_FILES).for_each(|n| files.insert(&n.to_string(), vec![0], false).unwrap());
    assert!(matches!(files.insert("more", vec![], false), Err(BundleError::TooManyFiles)));
}

#[test]
fn a_folder_is_read_without_dot_files_environments_or_links_to_them() {
    let outer = tempfile::tempdir().unwrap();
    let folder = outer.path().join(".skills/one");
    let files = [("skill.py", "a"), ("lib/x.py", "b"), (".env", "c"), (".git/HEAD", "d"), ("__pycache__/s.pyc", "e")];
    bundle(&files).unpack(&folder).unwrap();
    bundle(&[("env/pyvenv.cfg", ""), ("env/bin/python", "")]).unpack(&folder).unwrap();
    fs::write(outer.path().join("outside"), "private").unwrap();
    for (link, target) in [("alias.py", "lib/x.py"), ("out", "../../outside"), ("env.txt", ".env"), ("up", "..")] {
        symlink(target, folder.join(link)).unwrap();
    }
    assert_eq!(Bundle::from_dir(&folder).unwrap(), bundle(&[("skill.py", "a"), ("lib/x.py", "b"), ("alias.py", "b")]));
}
