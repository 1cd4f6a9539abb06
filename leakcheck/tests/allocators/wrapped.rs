//! A program with an allocator of its own, which it wraps.

mod leak;

use leakcheck::NamingAllocator;
use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: NamingAllocator<MiMalloc> = NamingAllocator::new(MiMalloc);

#[test]
fn a_leaked_task_keeps_its_line() {
    let (snapshot, line) = leak::one_task();
    assert_eq!(snapshot.survivors[0].site, Some(line), "{snapshot}");
}
