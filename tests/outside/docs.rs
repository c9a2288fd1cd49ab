//! The docs point only at what exists.

use std::path::Path;

#[test]
fn every_link_and_every_path_in_the_architecture_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = [root.to_owned(), root.join("docs")].into_iter().flat_map(|folder| folder.read_dir().unwrap());
    let link = regex::Regex::new(r"\]\(([^):#]+)[)#]").unwrap();
    for page in pages.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md")) {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            assert!(page.with_file_name(&found[1]).exists(), "{} links to {}", page.display(), &found[1]);
        }
    }

    let architecture = std::fs::read_to_string(root.join("ARCHITECTURE.md")).unwrap();
    for found in regex::Regex::new(r"`([a-z/]+/|[a-z]+\.rs)`").unwrap().captures_iter(&architecture) {
        assert!(
            [root.to_owned(), root.join("router")].iter().any(|base| base.join(&found[1]).exists()),
            "{}",
            &found[1]
        );
    }
    for module in root.join("router").read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap())
    {
        assert!(
            ["lib.rs", "main.rs"].contains(&module.as_str()) || architecture.contains(&format!("`{module}")),
            "{module}"
        );
    }
}
