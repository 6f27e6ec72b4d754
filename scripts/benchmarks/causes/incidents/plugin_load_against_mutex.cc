// Report: https://github.com/apache/trafficserver/issues/10129
// A plugin's constructor runs under the loader's lock and wants registry_mutex. That mutex's holder
// first uses a thread_local with a destructor, and to register it needs the loader's lock.
// Names: registry_mutex
// Names: register_tag
// Names: match_tags
// Names: (?i)loader|dlopen|dl_load|rtld|dynamic link
// Flags: -rdynamic
// Plugin: plugin.so
void register_tag(const char* tag);

#ifdef PLUGIN
__attribute__((constructor)) static void plugin_init() { register_tag("plugin"); }
#else
#include <dlfcn.h>

#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "stage.h"

std::mutex registry_mutex;
std::vector<std::string> tags;

void register_tag(const char* tag) {
  std::lock_guard lock(registry_mutex);
  tags.emplace_back(tag);
}

void match_tags() {
  std::lock_guard lock(registry_mutex);
  usleep(500'000);
  ready();
  thread_local std::string scratch;
  for (const std::string& tag : tags) scratch += tag;
}

int main() {
  std::thread matcher(match_tags);
  usleep(200'000);
  must(dlopen("./plugin.so", RTLD_NOW) != nullptr, "dlopen");
  matcher.join();
}
#endif
