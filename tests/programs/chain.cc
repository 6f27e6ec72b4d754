volatile unsigned sink;

namespace shapes {
namespace {

// It has no mangled name in gcc's debug information, and nor has the lambda.
struct Counter {
  __attribute__((always_inline)) static void leaf(unsigned step) {
    for (unsigned i = 0; i < step; ++i) sink = sink + i;  // in leaf
  }
};

}  // namespace

template <class Step>
__attribute__((always_inline)) inline void middle(Step step) {
  Counter::leaf(step);  // in middle
  sink = 1;
}

void run(unsigned step) {
  const auto outer = [step]() __attribute__((noinline)) {
    middle(step);  // in outer
    sink = 2;
  };
  for (;;) outer();
}

}  // namespace shapes

int main(int argc, char** /*argv*/) { shapes::run(argc * 100000000U); }
