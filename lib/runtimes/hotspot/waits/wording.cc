#include "runtimes/hotspot/waits/wording.h"

namespace hotstack::hotspot {

std::string with_article(const std::string& name) {
  // Most names with a U begin like "User".
  return (name.find_first_of("AEIOaeio") == 0 ? "an " : "a ") + name;
}

std::string words_for(Jvm& jvm, const Object& object) {
  if (!object.current) return "an object";
  if (object.is_a("java/lang/Class")) {
    const TargetMemory memory = jvm.vm.memory();
    const uint32_t offset = memory.read<uint32_t>(jvm.vm.layout.klass.in_mirror).value_or(0);
    if (const auto type = jvm.objects.classes().at(memory.pointer(object.address + offset))) {
      return "class " + type->short_name();
    }
  }
  return with_article(object.type->short_name());
}

std::string thread_words(Jvm& jvm, const Object& thread, Evidence& evidence) {
  const std::string name =
      jvm.objects.text_of(jvm.objects.field(thread, "name", evidence), evidence);
  return name.empty() || !thread.current ? "" : "thread \"" + name + '"';
}

}  // namespace hotstack::hotspot
