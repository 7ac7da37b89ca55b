//! glibc's allocator, without its aligned allocation.
//!
//! tokio aligns every task and socket to a cache line. glibc cuts such a block from a larger one,
//! and once freed it is too small to be cut again, so a busy supervisor's heap would creep for ever.

use std::alloc::{GlobalAlloc, Layout, System};

/// What `malloc` aligns every block to.
const NATURAL: usize = 2 * size_of::<usize>();

#[global_allocator]
static HEAP: Heap = Heap;

struct Heap;

// SAFETY: an over-aligned block lies within a plain one that is `align` larger, at least `NATURAL`
// bytes in, which leaves room to note the plain one's address just before it.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if layout.align() <= NATURAL {
                return System.alloc(layout);
            }
            let plain = libc::malloc(layout.size() + layout.align()).cast::<u8>();
            if plain.is_null() {
                return plain;
            }
            let block = plain.add(layout.align() - plain.addr() % layout.align());
            block.cast::<*mut u8>().sub(1).write(plain);
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe {
            match layout.align() {
                ..=NATURAL => System.dealloc(block, layout),
                _ => libc::free(block.cast::<*mut libc::c_void>().sub(1).read()),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            if layout.align() <= NATURAL {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn over_aligned_values_keep_their_alignment_and_contents_as_they_move() {
        #[repr(align(128))]
        struct Line(usize);
        let mut lines = Vec::new();
        for n in 0..1000 {
            lines.push(Line(n));
            assert_eq!(lines.as_ptr().addr() % 128, 0);
        }
        lines.truncate(10);
        lines.shrink_to_fit();
        assert!(lines.iter().map(|line| line.0).eq(0..10));
    }
}
