//! Lets a test crash the process at any durable step. A release build has none of this.

/// Stands before and after each durable step. Once the file that `COPPICE_CRASH` names holds a number, the process
/// dies at that many points later.
#[cfg(debug_assertions)]
pub fn point() {
    static COUNTING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let Some(file) = std::env::var_os("COPPICE_CRASH") else { return };
    let _alone = COUNTING.lock();
    match std::fs::read_to_string(&file).ok().and_then(|left| left.parse::<u32>().ok()) {
        Some(0) => drop(rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL)),
        Some(left) => drop(std::fs::write(file, (left - 1).to_string())),
        None => {}
    }
}

#[cfg(not(debug_assertions))]
pub fn point() {}
