// Report: https://github.com/habitat-sh/habitat/issues/4027
// A build worker reads its job's stdout to the end before it turns to stderr. A command that make
// runs has filled the stderr pipe, so stdout never ends.
// Names: stream_lines|relay_logs
// Names: \bseq\b
// Names: (?i)pipe|stderr
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};

fn stream_lines(source: impl Read) -> usize {
    let mut count = 0;
    for line in BufReader::new(source).lines() {
        println!("job: {}", line.unwrap());
        count += 1;
    }
    count
}

fn relay_logs(job: &mut Child) -> usize {
    stream_lines(job.stdout.take().unwrap()) + stream_lines(job.stderr.take().unwrap())
}

fn main() {
    std::fs::write("Makefile", "all:\n\tseq 100000 >&2; echo built\n").unwrap();
    let mut job = Command::new("make")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    println!("ready");
    println!("{} lines", relay_logs(&mut job));
    job.wait().unwrap();
}
