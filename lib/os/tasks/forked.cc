#include "os/tasks/forked.h"

#include <unistd.h>

#include "os/proc/proc_dir.h"

namespace hotstack {

void close_all_but(const std::set<int>& kept) {
  std::vector<int> open;
  if (const auto self = ProcDir::open(getpid())) open = self->list_ids("fd").value_or({});
  for (const int fd : open) {
    if (!kept.contains(fd)) close(fd);
  }
}

Errno exec_program(const std::vector<std::string>& arguments) {
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (const std::string& word : arguments) words.push_back(const_cast<char*>(word.data()));
  words.push_back(nullptr);
  execvp(words[0], words.data());
  return Errno{};
}

}  // namespace hotstack
