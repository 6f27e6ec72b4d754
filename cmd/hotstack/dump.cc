#include "command.h"
#include "recording.h"
#include "sampling_options.h"
#include "target_options.h"
#include "view_options.h"

namespace hotstack {
namespace {

class Dump : public Command {
 public:
  void declare(const Options& options) override {
    add_target_options(options, recording_.selection);
    add_capture_options(options, recording_.options);
    add_view_options(options, recording_.view);
    recording_.outputs.declare(options);
  }

  int run() override {
    if (recording_.selection.empty()) {
      throw UsageError("name what to dump: a pid; see hotstack dump --help");
    }
    recording_.options.rate = 0;
    return recording_.run();
  }

 private:
  Recording recording_;
};

const bool kDumpAdded =
    add_command<Dump>("dump", "Print every thread's stack once, equal stacks grouped");

}  // namespace
}  // namespace hotstack
