#include "exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  hotstack::test::exercise_readers({data, size});
  return 0;
}
