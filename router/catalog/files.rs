//! `--skills` paths as a source: reading them, and following their edits.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use notify::{RecursiveMode, Watcher};
use rayon::prelude::*;

use super::{Catalog, Entry, Listing, Source};
use crate::error::Result;
use crate::import::{self, Found, Import, Problem, Severity};
use crate::skill::Skill;

/// How long a save is given to finish. Editors write in several steps.
const SETTLE: Duration = Duration::from_millis(50);

/// How often the files are looked at when no event comes. Events get lost, and network folders send none.
const RESCAN: Duration = Duration::from_secs(2);

/// The skill files under some paths, as last read.
pub struct Files {
    roots: Vec<PathBuf>,
    /// In the order found, since the first skill of a name stays.
    files: Vec<SkillFile>,
    published: BTreeMap<String, (Arc<Entry>, PathBuf)>,
}

struct SkillFile {
    path: PathBuf,
    stamp: Option<(SystemTime, u64)>,
    skills: Vec<Loaded>,
    problems: Vec<Problem>,
}

#[derive(Clone)]
struct Loaded {
    entry: Arc<Entry>,
    line: usize,
    folder: Option<PathBuf>,
}

impl Files {
    /// Reads every skill under `roots`. Only a path that does not exist is an error: a bad file becomes a problem.
    pub fn scan(roots: &[PathBuf]) -> Result<Self> {
        let listed = roots.iter().map(|root| import::files(root)).collect::<Result<Vec<_>>>()?;
        let mut files = Self { roots: roots.to_vec(), files: Vec::new(), published: BTreeMap::new() };
        files.read(listed.concat());
        Ok(files)
    }

    /// Reads those of `paths` that changed, and says whether anything did.
    fn read(&mut self, mut paths: Vec<PathBuf>) -> bool {
        let mut seen = BTreeSet::new();
        paths.retain(|path| seen.insert(absolute(path)));
        let mut known: HashMap<_, _> = self.files.drain(..).map(|file| (file.path.clone(), file)).collect();
        let work: Vec<_> = paths.into_iter().map(|path| (known.remove(&path), stamp(&path), path)).collect();
        let unchanged = |old: &Option<SkillFile>, stamp| old.as_ref().is_some_and(|old| old.stamp == stamp);
        if known.is_empty() && work.iter().all(|(old, stamp, _)| unchanged(old, *stamp)) {
            self.files = work.into_iter().filter_map(|(old, ..)| old).collect();
            return false;
        }
        let roots = &self.roots;
        let read = work.into_par_iter().map(|(old, stamp, path)| match old {
            Some(old) if old.stamp == stamp => old,
            old => SkillFile::read(roots.contains(&path), path, stamp, old.map(|old| old.skills).unwrap_or_default()),
        });
        self.files = read.collect();
        true
    }

    /// Makes the catalog hold what was last read.
    pub fn publish(&mut self, catalog: &Catalog) -> Result<()> {
        let problems = Import::merge(self.files.iter().map(SkillFile::outline)).problems;
        let mut current = BTreeMap::new();
        let mut changed = Vec::new();
        for (file, loaded) in self.files.iter().flat_map(|file| file.skills.iter().map(move |skill| (file, skill))) {
            let name = loaded.entry.name();
            if current.contains_key(name) {
                continue;
            }
            current.insert(name.to_owned(), (loaded.entry.clone(), file.path.clone()));
            if !self.published.get(name).is_some_and(|old| Arc::ptr_eq(&old.0, &loaded.entry) && old.1 == file.path) {
                let (line, folder) = (loaded.line, loaded.folder.as_deref().map(absolute));
                changed
                    .push(Listing::local(loaded.entry.clone(), Source::File { file: file.path.clone(), line, folder }));
            }
        }
        catalog.edit(|edit| {
            edit.next.problems = problems.into();
            changed.into_iter().for_each(|listing| edit.put(listing));
            self.published.keys().filter(|name| !current.contains_key(*name)).for_each(|name| edit.remove_local(name));
        })?;
        self.published = current;
        Ok(())
    }

    /// Follows edits on a thread of its own, for as long as the catalog lives.
    pub fn watch(self, catalog: &Arc<Catalog>) {
        if self.roots.is_empty() {
            return;
        }
        let (cue, cues) = mpsc::sync_channel(1);
        let idle = cue.clone();
        let watcher = self.watcher(cue).inspect_err(|error| {
            tracing::warn!("cannot watch the skill folders ({error}): looking for edits every {RESCAN:?}");
        });
        let catalog = Arc::downgrade(catalog);
        std::thread::spawn(move || {
            let _kept_open = (watcher, idle);
            self.follow(&catalog, &cues);
        });
    }

    fn watcher(&self, cue: mpsc::SyncSender<()>) -> notify::Result<notify::RecommendedWatcher> {
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                let _ = cue.try_send(());
            }
        })?;
        for root in self.roots.iter().map(|root| absolute(root)) {
            // An editor replaces a file, so it is the file's folder that has to be watched.
            match root.parent().filter(|_| root.is_file()) {
                Some(folder) => watcher.watch(folder, RecursiveMode::NonRecursive)?,
                None => watcher.watch(&root, RecursiveMode::Recursive)?,
            }
        }
        Ok(watcher)
    }

    fn follow(mut self, catalog: &Weak<Catalog>, cues: &Receiver<()>) {
        let (mut pause, mut behind) = (RESCAN, false);
        loop {
            if cues.recv_timeout(pause).is_ok() {
                std::thread::sleep(SETTLE);
            }
            let Some(catalog) = catalog.upgrade() else { return };
            let started = Instant::now();
            behind |= self.read(self.roots.iter().flat_map(|root| import::files(root).unwrap_or_default()).collect());
            // However large the folders, looking at them takes a fiftieth of one core at most.
            pause = RESCAN.max(started.elapsed() * 50);
            if behind {
                behind = self
                    .republish(&catalog)
                    .inspect_err(|error| tracing::warn!("cannot load an edit: {error}"))
                    .is_err();
            }
        }
    }

    /// [`Self::publish`], logging the warnings that it brings.
    fn republish(&mut self, catalog: &Catalog) -> Result<()> {
        let known = BTreeSet::from_iter(catalog.snapshot().warnings());
        self.publish(catalog)?;
        let new = catalog.snapshot().warnings().into_iter().filter(|warning| !known.contains(warning));
        new.for_each(|warning| tracing::warn!("{warning}"));
        Ok(())
    }
}

impl SkillFile {
    /// Reads a file that held `before`. What a broken edit lost keeps serving.
    fn read(named: bool, path: PathBuf, stamp: Option<(SystemTime, u64)>, before: Vec<Loaded>) -> Self {
        let Import { skills, problems } = import::read_file(&path, named || !before.is_empty());
        let mut before: BTreeMap<_, _> = before.into_iter().map(|old| (old.entry.name().to_owned(), old)).collect();
        let load = |Found { skill, line, folder, .. }| {
            let same = before.remove(&skill.name).map(|old| old.entry).filter(|old| old.skill == skill);
            Loaded { entry: same.unwrap_or_else(|| Arc::new(Entry::new(skill, None))), line, folder }
        };
        let mut skills: Vec<_> = skills.into_iter().map(load).collect();
        if problems.iter().any(|problem| problem.severity == Severity::Error) {
            skills.extend(before.into_values());
        }
        Self { path, stamp, skills, problems }
    }

    /// As much of the file as the checks between files read: names, and who needs whom.
    fn outline(&self) -> Import {
        let outline = |Loaded { entry, line, .. }: &Loaded| {
            let Skill { name, version, dependencies, fallback, .. } = &entry.skill;
            let (name, version) = (name.clone(), version.clone());
            let (dependencies, fallback) = (dependencies.clone(), fallback.clone());
            let skill = Skill { name, version, dependencies, fallback, ..Skill::default() };
            Found { skill, file: self.path.clone(), line: *line, folder: None }
        };
        Import { skills: self.skills.iter().map(outline).collect(), problems: self.problems.clone() }
    }
}

fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

/// Links are left as they are: a deployment that swaps one is an edit, not a new place.
fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}
