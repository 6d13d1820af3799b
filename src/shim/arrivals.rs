//! Wakes a warm sandbox the moment that its command is renamed into place.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::sync::Notify;

pub fn watch(dir: &Path, arrival: Arc<Notify>) -> io::Result<()> {
    let events = inotify::init(CreateFlags::CLOEXEC)?;
    inotify::add_watch(&events, dir, WatchFlags::MOVED_TO)?;
    let listen = move || {
        while rustix::io::retry_on_intr(|| rustix::io::read(&events, &mut [0; 4096])).is_ok() {
            arrival.notify_one();
        }
    };
    std::thread::Builder::new().spawn(listen).map(drop)
}
