// `stalled SCENE`: threads that wait for ever in Rust's standard library.
use std::sync::{mpsc, Arc, Barrier, RwLock};

#[inline(never)]
fn step(barrier: &Barrier) {
    barrier.wait();
}

#[inline(never)]
fn collect_results(results: mpsc::Receiver<u64>) -> u64 {
    results.iter().sum()
}

#[inline(never)]
fn rewrite(routes: &RwLock<u32>) {
    let old = routes.read().unwrap();
    *routes.write().unwrap() = *old;
}

fn main() {
    println!("ready");
    match std::env::args().nth(1).unwrap().as_str() {
        "barrier" => {
            let barrier = Arc::new(Barrier::new(2));
            std::thread::spawn(move || step(&barrier)).join().unwrap();
        }
        "channel" => {
            let (sender, receiver) = mpsc::channel();
            sender.send(collect_results(receiver)).unwrap();
        }
        _ => rewrite(&RwLock::new(0)),
    }
    println!("done");
}
