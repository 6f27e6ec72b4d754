#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "runtimes/hotspot/jvm.h"

namespace hotstack::hotspot {

// The JVM has no list of virtual threads. The JDK keeps them in sets, for its own thread dumps.
class Containers {
 public:
  using Visit = std::function<bool(const Object&)>;

  explicit Containers(Jvm& jvm) : jvm_(jvm) {}

  // Null until the program has made a virtual thread.
  std::shared_ptr<JavaClass> virtual_thread_class();
  // Goes on while `visit` agrees. While a set grows, a thread may come twice.
  void for_each_thread(const Visit& visit);

 private:
  void find_new_classes();
  bool for_each_key(const Object& set, const Visit& visit);

  Jvm& jvm_;
  Address newest_class_;
  std::map<std::string, std::shared_ptr<JavaClass>, std::less<>> classes_;
  size_t nodes_left_ = 0;
};

}  // namespace hotstack::hotspot
