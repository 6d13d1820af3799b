//! Has glibc give memory back. Left alone, it keeps all that a burst of workspaces or one large verdict ever took.

/// Call it before the runtime starts.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code)]
pub fn return_when_idle() {
    // SAFETY: neither call takes a pointer, and both take the allocator's own locks.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 2) };
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(std::time::Duration::from_secs(15));
            // SAFETY: as above.
            unsafe { libc::malloc_trim(0) };
        }
    });
}

#[cfg(not(target_env = "gnu"))]
pub fn return_when_idle() {}
