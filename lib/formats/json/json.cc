#include "formats/json/json.h"

#include <fmt/format.h>

#include "analyze/analyze.h"
#include "analyze/jobs/classes.h"
#include "formats/json/json_writer.h"
#include "profile/fields.h"

namespace hotstack {
namespace {

template <class T>
void save(JsonWriter& json, const T& value);

template <HasFields T>
void save_members(JsonWriter& json, const T& value) {
  for_each_field<T>([&](std::string_view name, auto member) {
    if (std::is_same_v<T, Profile> || std::is_same_v<T, ProcessFacts>) json.new_line();
    save(json.key(name), value.*member);
  });
}

template <Sequence T>
void save_sequence(JsonWriter& json, const T& values) {
  using Element = typename T::value_type;
  if constexpr (kInColumns<Element>) {
    json.object([&] {
      for_each_field<Element>([&](std::string_view name, auto member) {
        json.new_line();
        json.key(name).array(values, [&](const Element& row) { save(json, row.*member); });
      });
    });
  } else if constexpr (std::is_same_v<T, decltype(KernelCall::arguments)>) {
    // Many readers of JSON round a number above 2^53.
    json.array(values, [&](uint64_t word) { json.string(fmt::format("{:#x}", word)); });
  } else {
    json.array(values, [&](const Element& element) {
      if (HasFields<Element>) json.new_line();
      save(json, element);
    });
  }
}

template <class T>
void save(JsonWriter& json, const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    json.boolean(value);
  } else if constexpr (std::is_same_v<T, double>) {
    json.real(value);
  } else if constexpr (std::is_unsigned_v<T>) {
    json.natural(value);
  } else if constexpr (std::is_integral_v<T>) {
    json.integer(value);
  } else if constexpr (std::is_same_v<T, Nanos>) {
    json.integer(value.count());
  } else if constexpr (std::is_same_v<T, std::string>) {
    json.string(value);
  } else if constexpr (NamedEnum<T>) {
    json.string(saved_name(value));
  } else if constexpr (TableId<T>) {
    index_of(value) == UINT32_MAX ? json.null() : json.natural(index_of(value));
  } else if constexpr (Optional<T>) {
    value ? save(json, *value) : json.null();
  } else if constexpr (Sequence<T>) {
    save_sequence(json, value);
  } else {
    json.object([&] { save_members(json, value); });
  }
}

void save_finding(JsonWriter& json, const Profile& profile, const Finding& finding) {
  json.key("kind").string(describe(finding.kind));
  json.key("pid").integer(finding.pid);
  save(json.key("tids"), finding.tids);
  json.key("text").string(finding.text);
  for (const Finding::Fact& fact : finding.facts) {
    std::visit([&](const auto& value) { save(json.key(fact.name), value); }, fact.value);
  }
  json.key("stacks").array(finding.stacks, [&](const Finding::Stack& stack) {
    json.object([&] {
      json.key("role").string(stack.role);
      json.key("tid").integer(stack.tid);
      save(json.key("stack"), stack.stack);
      json.key("functions").array(profile.stacks.frames(stack.stack), [&](FrameId frame) {
        json.string(profile.frames[frame].function);
      });
    });
  });
}

void save_class(JsonWriter& json, const Profile& profile, const ProcessClass& one) {
  const Process& process = profile.processes[one.representative];
  json.key(one.ids[0].kind == IdKind::rank ? "ranks" : "pids").string(id_list(one.ids));
  json.key("count").natural(one.ids.size());
  json.key("place").string(one.place);
  json.key("pid").integer(process.pid);
  json.key("host").string(process.host);
  save(json.key("processes"), one.processes);
}

}  // namespace

void write_json(const Profile& profile, const View& view, const Screen& /*screen*/,
                std::ostream& out) {
  JsonWriter json(out, JsonWriter::Strings::bytes);
  json.object([&] {
    json.key("format").string("hotstack");
    json.key("version").integer(kJsonVersion);
    json.key("samples").natural(profile.samples());
    json.new_line();
    const Diagnosis diagnosis = diagnose(profile, view);
    json.key("verdict").object([&] {
      json.key("state").string(describe(diagnosis.verdict.state));
      json.key("text").string(diagnosis.verdict.text);
    });
    json.new_line();
    json.key("findings").array(diagnosis.findings, [&](const Finding& finding) {
      json.new_line();
      json.object([&] { save_finding(json, profile, finding); });
    });
    if (profile.processes.size() > 1) {
      json.new_line();
      json.key("classes").array(classify(profile, view), [&](const ProcessClass& one) {
        json.new_line();
        json.object([&] { save_class(json, profile, one); });
      });
    }
    save_members(json, profile);
  });
  out << '\n';
}

}  // namespace hotstack
