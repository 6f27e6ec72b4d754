// Rust's own types, in a frame that is in the middle of a call.
use std::hint::black_box;

#[allow(dead_code)]
struct Job {
    id: u32,
    name: String,
    retry: Option<u8>,
}

#[allow(dead_code)]
enum Shape {
    Dot,
    Line { length: f64 },
}

#[inline(never)]
fn work(job: &Job) {
    let title: &str = black_box("héllo");
    let owned = String::from("owned");
    let numbers: Vec<i64> = (0..100).map(|n| -n).collect();
    let slice = &numbers[2..5];
    let some = black_box(Some(String::from("inner")));
    let none: Option<String> = black_box(None);
    let shape = black_box(Shape::Line { length: 1.5 });
    let pair = black_box((1u8, true));
    let all = (&job, &title, &owned, &numbers, &slice, &some, &none, &shape, &pair);
    black_box(&all);
    println!("ready");
    std::thread::sleep(std::time::Duration::from_secs(100_000));
    black_box(&all);
}

fn main() {
    work(&Job {
        id: 9,
        name: "backup".into(),
        retry: Some(3),
    });
}
