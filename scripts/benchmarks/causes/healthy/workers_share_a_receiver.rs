// An idle pool in the usual Rust way: one worker holds the mutex while it waits for a job, and the
// others wait for that mutex. The main thread waits for connections.
use std::net::{TcpListener, TcpStream};
use std::sync::{mpsc, Arc, Mutex};

fn run_worker(jobs: Arc<Mutex<mpsc::Receiver<TcpStream>>>) {
    loop {
        let client = jobs.lock().unwrap().recv().unwrap();
        drop(client);
    }
}

fn main() {
    let address = format!("127.0.0.1:{}", std::env::var("PORT").unwrap());
    let listener = TcpListener::bind(address).unwrap();
    let (sender, receiver) = mpsc::channel();
    let jobs = Arc::new(Mutex::new(receiver));
    for _ in 0..4 {
        let jobs = jobs.clone();
        std::thread::spawn(move || run_worker(jobs));
    }
    println!("ready");
    for client in listener.incoming() {
        sender.send(client.unwrap()).unwrap();
    }
}
