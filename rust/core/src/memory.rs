//! Running out of memory. Rust aborts when an allocation fails; a command can exit in its place.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::OnceLock;

/// A stack, and the arena that glibc maps for a new thread.
const THREAD_BYTES: usize = 160 << 20;

static LAST_RESORT: OnceLock<fn() -> !> = OnceLock::new();

thread_local! {
    static IS_OPTIONAL: Cell<bool> = const { Cell::new(false) };
}

/// From now on `Allocator` calls `exit`, which must not allocate, when the system has no more.
pub fn on_exhaustion(exit: fn() -> !) {
    LAST_RESORT.get_or_init(|| exit);
}

/// Runs a `try_reserve` whose failure the caller reports itself.
pub fn optionally<T>(reserve: impl FnOnce() -> T) -> T {
    IS_OPTIONAL.set(true);
    let result = reserve();
    IS_OPTIONAL.set(false);
    result
}

/// A thread that starts without memory for its own state ends the process, inside the C library.
pub fn has_room_for_thread() -> bool {
    memmap2::MmapMut::map_anon(THREAD_BYTES).is_ok()
}

/// Makes `items` so many zeros, and writes each. A fresh page that is read before it is written
/// takes two faults, and the second interrupts every core that the process runs on.
pub(crate) fn fill_with_zeros(items: &mut Vec<u32>, len: usize) {
    items.clear();
    items.reserve_exact(len);
    std::hint::black_box(items).resize(len, 0);
}

/// How many steps of a loop it takes for a `prefetch` to arrive.
pub(crate) const AHEAD: usize = 16;

/// Asks for an item to be fetched into the cache, and does not wait. `at` may be out of range.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], at: usize) {
    let _address = items.as_ptr().wrapping_add(at).cast::<i8>();
    #[cfg(target_arch = "x86_64")]
    #[allow(unused_unsafe)]
    // SAFETY: every x86-64 has the instruction, which reads nothing and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address);
    }
}

/// The system's allocator, with `on_exhaustion`.
pub struct Allocator;

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        exhausted();
    }
    block
}

#[cold]
fn exhausted() {
    if let Some(exit) = LAST_RESORT.get()
        && !IS_OPTIONAL.get()
    {
        exit();
    }
}

// SAFETY: each call goes to `System` with the caller's own guarantees, and none unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
