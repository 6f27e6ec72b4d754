// Calls a trait's method twice.
struct Index(usize);

trait Store {
    fn put(&mut self, key: &str);
}

impl Store for Index {
    fn put(&mut self, key: &str) {
        self.0 += key.len();
    }
}

fn main() {
    let mut index = Index(0);
    index.put("one");
    index.put("two");
}
