//! From return addresses to the line of the user's code that is to blame.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::Place;
use super::origin::Origin;
use crate::marks::lock;
use crate::report::tally::PoolPart;
use crate::site;

const MOST_CALLERS: usize = 4;
const OWN_SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

/// Package, folder and name, each ahead of the clients that it is built on.
const CLIENTS: [(&str, &str, &str); 5] = [
    ("tonic", "src/transport/channel", "tonic channel"),
    ("reqwest", "src", "reqwest client"),
    ("hyper-util", "src/client", "hyper client"),
    ("hyper", "src/client", "hyper client"),
    ("h2", "src/client", "h2 client"),
];

static CACHE: Mutex<Cache> = Mutex::new(Cache { frames: BTreeMap::new(), places: BTreeMap::new() });

struct Cache {
    /// Inlining gives one address several frames.
    frames: BTreeMap<usize, Vec<Frame>>,
    /// By the addresses of a lineage's stacks.
    places: BTreeMap<Vec<usize>, Arc<Place>>,
}

#[derive(Clone, Debug, Hash)]
struct Frame {
    file: String,
    line: u32,
    author: Author,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Author {
    User,
    /// A path dependency that called `library_source`.
    Declared,
    Package(String),
    /// The standard library, where it calls the global allocator.
    Allocation,
}

impl Frame {
    /// `None` for most of the standard library, for C and for this crate.
    fn new(path: &Path, line: u32) -> Option<Self> {
        let file = path.to_string_lossy().replace('\\', "/");
        if file.ends_with("library/alloc/src/alloc.rs") {
            return Some(Self { file, line, author: Author::Allocation });
        }
        let standard = ["/rustc/", "/rust/deps/", "library/"].iter().any(|start| file.starts_with(start));
        if standard
            || file.contains("/rustlib/src/")
            || !file.ends_with(".rs")
            || path.starts_with(OWN_SOURCE)
        {
            return None;
        }
        if let Some(file) = site::in_dependency(&file) {
            return Some(Self { file: file.into(), line, author: Author::Package(package_of(file).into()) });
        }
        let author = if site::is_declared_library(path) { Author::Declared } else { Author::User };
        // Cargo gives the compiler paths from the workspace's root, and debug info prefixes that root.
        let root = path.ancestors().find(|folder| path.is_absolute() && folder.join("Cargo.lock").exists());
        let relative = root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path);
        Some(Self { file: relative.to_string_lossy().replace('\\', "/"), line, author })
    }

    fn package(&self) -> Option<&str> {
        if let Author::Package(package) = &self.author { Some(package) } else { None }
    }

    fn is_in(&self, package: &str, path: &str) -> bool {
        self.package() == Some(package)
            && self.file.split_once('/').is_some_and(|(_, file)| file.starts_with(path))
    }

    fn site(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

/// `hyper-util` for `hyper-util-0.1.2/src/lib.rs`.
fn package_of(file: &str) -> &str {
    let folder = file.split('/').next().unwrap_or(file);
    let Some((up_to_major_version, _)) = folder.split_once('.') else { return folder };
    up_to_major_version.rsplit_once('-').map_or(folder, |(name, _major)| name)
}

impl Cache {
    /// The frames up to the poll of the task that was running. Those beyond it only drive the runtime.
    fn frames(&mut self, origin: &Origin) -> Vec<Frame> {
        if let Some(given) = origin.given {
            return vec![Frame { file: site::file_of(given), line: given.line(), author: Author::Declared }];
        }
        let all = origin
            .stack
            .iter()
            .flat_map(|&address| self.frames.entry(address).or_insert_with(|| resolve(address)).clone());
        let all = all.skip_while(|frame| frame.package() == Some("backtrace"));
        let mut frames: Vec<_> =
            all.take_while(|frame| !frame.is_in("tokio", "src/runtime/task/harness.rs")).collect();
        // A global allocator of the user's is on the stack of every task, and has begun none.
        if let Some(last) = frames.iter().rposition(|frame| frame.author == Author::Allocation) {
            frames.drain(..=last);
        }
        frames
    }
}

fn resolve(address: usize) -> Vec<Frame> {
    let mut frames = Vec::new();
    backtrace::resolve(std::ptr::without_provenance_mut(address), |symbol| {
        frames.extend(symbol.filename().zip(symbol.lineno()).and_then(|(path, line)| Frame::new(path, line)));
    });
    frames
}

pub(super) fn is_spawn_blocking(origin: &Origin) -> bool {
    let frames = lock(&CACHE).frames(origin);
    let in_tokio = || frames.iter().take_while(|frame| frame.package() == Some("tokio"));
    // `block_in_place` moves its worker to a new blocking task.
    in_tokio().any(|frame| frame.is_in("tokio", "src/runtime/blocking/pool.rs"))
        && !in_tokio().any(|frame| frame.is_in("tokio", "src/runtime/scheduler/multi_thread/worker.rs"))
}

/// A pool of the user's own is built through `ThreadPool`, and the global one is not.
pub(super) fn is_queue_of_rayons_global_pool(origin: &Origin) -> bool {
    let frames = lock(&CACHE).frames(origin);
    let mut in_rayon = frames.iter().skip(1).take_while(|frame| frame.author != Author::User);
    frames.first().is_some_and(|frame| frame.package() == Some("crossbeam-deque"))
        && in_rayon.clone().any(|frame| frame.is_in("rayon-core", "src/registry.rs"))
        && !in_rayon.any(|frame| frame.is_in("rayon-core", "src/thread_pool"))
}

pub(super) fn place(origin: &Origin) -> Arc<Place> {
    let address = |origin: &Origin| {
        origin.given.map_or(origin.stack.as_ptr().addr(), |given| std::ptr::from_ref(given).addr())
    };
    let key: Vec<_> = origin.lineage().map(address).collect();
    let mut cache = lock(&CACHE);
    if let Some(place) = cache.places.get(&key) {
        return place.clone();
    }
    let frames: Vec<_> = origin.lineage().flat_map(|origin| cache.frames(origin)).collect();
    cache.places.entry(key).or_insert(Arc::new(blame(&frames))).clone()
}

/// Picks the site: the user's innermost frame, else a declared library's, else the first outside tokio.
fn blame(frames: &[Frame]) -> Place {
    let by = |author: Author| frames.iter().position(|frame| frame.author == author);
    let outside_tokio = frames.iter().position(|frame| frame.package() != Some("tokio"));
    let Some(index) = by(Author::User).or_else(|| by(Author::Declared)).or(outside_tokio) else {
        return Place::default();
    };
    let below = &frames[..index];
    let site = &frames[index];
    let mut lines: Vec<_> =
        frames[index..].iter().filter(|frame| frame.author == Author::User).map(Frame::site).collect();
    lines.dedup();
    let mut maker = DefaultHasher::new();
    below.hash(&mut maker);
    let client =
        CLIENTS.iter().find(|(package, path, _)| below.iter().any(|frame| frame.is_in(package, path)));
    Place {
        site: Some(site.site()),
        by_user: site.author == Author::User,
        callers: lines.into_iter().skip(1).take(MOST_CALLERS).collect(),
        library: outside_tokio.and_then(|index| frames[index].package()).map(Into::into),
        client: client.map(|(.., name)| *name),
        maker: maker.finish(),
        pool_part: pool_part(below),
    }
}

/// reqwest's pool is hyper-util's too.
fn pool_part(frames: &[Frame]) -> Option<PoolPart> {
    let pass_through = |path: &str| frames.iter().any(|frame| frame.is_in("hyper-util", path));
    if pass_through("src/client/legacy/pool.rs") {
        Some(PoolPart::Timer)
    } else if pass_through("src/client/legacy") {
        Some(PoolPart::Connection)
    } else {
        None
    }
}
