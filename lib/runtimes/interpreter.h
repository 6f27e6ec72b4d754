#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtimes/interpreter_frames.h"
#include "runtimes/interpreter_names.h"

namespace hotstack {

// The runtime of a language whose calls are a list in memory, which a CallReader walks. It copies
// them while the thread is held, names them, and puts them in the stead of the loop's frames, the
// first entry into the loop at its first frame and so on. Where those differ in number, the native
// frames between the loop's are left out. A frame of the loop that is hidden beforehand does not
// count.
class Interpreter : public Runtime {
 public:
  void prepare(pid_t tid, CopyPlan& plan) override;
  void describe(MixedStack& stack) override;
  void check() override {}
  void forget(pid_t tid) override { threads_.erase(tid); }

 protected:
  // `language` is for warnings: `Ruby`.
  Interpreter(RuntimeHost& host, std::string language, EvalLoop loop)
      : host_(host), loop_(std::move(loop)), language_(std::move(language)), namer_(host) {}

  // Before each snapshot. Null for a thread that is not known to run the language.
  virtual std::shared_ptr<const CallReader> reader_for(pid_t tid) = 0;
  // A thread that is inside the loop has shown no calls, and will be sampled again.
  virtual void look_again(const MixedStack& /*stack*/) {}
  // Corrects `calls` by what unwinding has found, such as the registers of the loop's frame.
  // `reading` has the snapshot's memory, and beyond that the present one.
  virtual void refine(std::vector<ScriptCall>& /*calls*/, Reading& /*reading*/,
                      const MixedStack& /*stack*/) {}
  // For `refine`: drops the innermost call if C has yet to enter the loop for it, or has left it.
  bool drop_unentered(std::vector<ScriptCall>& calls, const MixedStack& stack) const;

  RuntimeHost& host_;
  EvalLoop loop_;

 private:
  struct Watched {
    std::shared_ptr<const CallReader> reader;
    std::vector<AddressRange> likely;
    std::deque<std::vector<AddressRange>> walks;  // what the latest have read
    int failures = 0;                             // in a row
  };

  // Each is false if it has shown no calls.
  bool describe_held(Watched& thread, MixedStack& stack);
  bool describe_unstopped(const CallReader& reader, MixedStack& stack);

  const std::string language_;
  SiteNamer namer_;
  std::map<pid_t, Watched> threads_;
};

}  // namespace hotstack
