// Report: https://github.com/crossterm-rs/crossterm/issues/793
// An interactive program outlived its terminal. Each read ends at once with nothing, and the loop
// takes that for "no key yet".
// Names: next_key
// Names: (?i)/dev/pts|terminal|tty|\bpty|stdin|(descriptor|fd) 0\b|EIO|EOF|end.of.file
// Load: busy
use std::io::Read;
use std::ptr::null;

extern "C" {
    fn openpty(master: &mut i32, slave: &mut i32, _: *const u8, _: *const u8, _: *const u8) -> i32;
    fn dup2(from: i32, to: i32) -> i32;
    fn close(fd: i32) -> i32;
}

fn next_key() -> u8 {
    let mut key = [0];
    loop {
        if let Ok(1) = std::io::stdin().read(&mut key) {
            return key[0];
        }
    }
}

fn main() {
    let (mut master, mut slave) = (0, 0);
    unsafe {
        assert_eq!(openpty(&mut master, &mut slave, null(), null(), null()), 0);
        dup2(slave, 0);
        close(slave);
        close(master);
    }
    println!("ready");
    println!("{}", next_key());
}
