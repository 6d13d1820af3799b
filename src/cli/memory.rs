//! Gives memory back. Left alone, a server keeps all that a burst of workspaces or one large verdict ever took.

use std::time::Duration;

/// Each thread holds on to its stack and to a cache of freed blocks. Idle ones take turns at the periodic work, so under
/// tokio's default of ten seconds none would ever end.
pub const IDLE_THREAD_LIFE: Duration = Duration::from_millis(500);

/// Call it before the runtime starts.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code)]
pub fn return_when_idle() {
    // `malloc_trim` leaves the top of the second arena alone, and by default one large block lets that grow to 64 MiB.
    // Fixing its limit also fixes the size from which blocks are mapped, so that is set above an upload's part.
    let settings = [(libc::M_ARENA_MAX, 2), (libc::M_TRIM_THRESHOLD, 512 << 10), (libc::M_MMAP_THRESHOLD, 16 << 20)];
    for (setting, value) in settings {
        // SAFETY: neither call takes a pointer, and both take the allocator's own locks.
        unsafe { libc::mallopt(setting, value) };
    }
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(Duration::from_secs(15));
            // SAFETY: as above.
            unsafe { libc::malloc_trim(0) };
        }
    });
}

#[cfg(not(target_env = "gnu"))]
pub fn return_when_idle() {}
