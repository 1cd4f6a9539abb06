//! A program with an allocator of its own, which it does not wrap.

mod leak;

use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

#[test]
fn a_leaked_task_is_found_and_the_report_says_how_to_name_it() {
    let (snapshot, _) = leak::one_task();
    assert_eq!(snapshot.survivors[0].site, None);
    assert!(snapshot.to_string().contains("not wrapped in a `NamingAllocator`"), "{snapshot}");
}
