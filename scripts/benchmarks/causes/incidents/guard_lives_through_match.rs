// Report: https://github.com/rust-lang/rust/issues/37612
// The read guard made in a match's scrutinee lives until the match ends, so the arm that fills the
// cache waits for its own thread.
// Names: price_of
// Names: PRICE_CACHE|(?i:rwlock|read.write|write lock)
use std::sync::RwLock;

static PRICE_CACHE: RwLock<Vec<u64>> = RwLock::new(Vec::new());

fn price_of(item: usize) -> u64 {
    match PRICE_CACHE.read().unwrap().get(item) {
        Some(price) => *price,
        None => {
            PRICE_CACHE.write().unwrap().resize(item + 1, 100);
            100
        }
    }
}

fn main() {
    println!("ready");
    let quote = std::thread::spawn(|| price_of(7));
    println!("{}", quote.join().unwrap());
}
