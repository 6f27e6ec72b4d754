static mut SINK: u32 = 0;

struct Counter<T>(T);

impl<T> Counter<T> {
    #[inline(always)]
    fn leaf(&self, step: u32) {
        unsafe { SINK = SINK.wrapping_mul(step) } // in leaf
    }
}

#[inline(always)]
fn middle(step: u32) {
    Counter(0u8).leaf(step); // in middle
}

#[inline(never)]
fn outer(step: u32) {
    middle(step); // in outer
}

fn main() {
    outer(std::process::id());
    println!("{}", unsafe { std::ptr::read_volatile(std::ptr::addr_of!(SINK)) });
}
