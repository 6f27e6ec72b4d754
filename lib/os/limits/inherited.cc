#include "os/limits/inherited.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <optional>

#include "os/fd.h"

namespace hotstack {
namespace {

constexpr const char* kOomScore = "/proc/self/oom_score_adj";

struct Inheritance {
  sigset_t mask{};
  bool ignores_children = false;
  bool lost_huge_pages = false;
  std::optional<rlimit> open_files;
  std::optional<std::string> oom_score;  // once it has been changed
};

Inheritance& inheritance() {
  static Inheritance given;
  return given;
}

void set_oom_score(std::string_view score) {
  if (const auto file = Fd::open(kOomScore, O_WRONLY)) write_all(file->get(), score);
}

}  // namespace

void note_inheritance() {
  Inheritance& given = inheritance();
  sigprocmask(SIG_BLOCK, nullptr, &given.mask);
  given.ignores_children = std::signal(SIGCHLD, SIG_DFL) == SIG_IGN;
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) given.open_files = limit;
}

void volunteer_for_oom_kill() {
  std::optional<std::string>& given = inheritance().oom_score;
  if (!given) given = read_file(kOomScore).value_or("0");
  set_oom_score("1000");
}

void avoid_huge_pages() {
  if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) != 0) return;
  inheritance().lost_huge_pages = prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0;
}

void restore_inherited_limits() {
  const Inheritance& given = inheritance();
  if (given.oom_score) set_oom_score(*given.oom_score);
  if (given.lost_huge_pages) prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
  if (given.open_files) setrlimit(RLIMIT_NOFILE, &*given.open_files);
}

void restore_inherited_signals() {
  const Inheritance& given = inheritance();
  if (given.ignores_children) std::signal(SIGCHLD, SIG_IGN);
  sigprocmask(SIG_SETMASK, &given.mask, nullptr);
}

}  // namespace hotstack
