#include <fmt/format.h>

#include "formats/json/json_writer.h"
#include "heap/output/outcome.h"

namespace hotstack::heap {
namespace {

class JsonReport {
 public:
  JsonReport(const Outcome& outcome, std::ostream& out)
      : outcome_(outcome), json_(out, JsonWriter::Strings::bytes) {}

  void write() {
    const Report& report = outcome_.report;
    const Diagnosis diagnosis = diagnose(outcome_);
    json_.object([&] {
      json_.key("format").string("hotstack-heap");
      json_.key("version").integer(1);
      json_.key("pid").integer(report.pid);
      json_.key("name").string(report.name);
      json_.new_line();
      json_.key("verdict").object([&] {
        json_.key("state").string(describe(diagnosis.verdict.state));
        json_.key("text").string(diagnosis.verdict.text);
      });
      objects("findings", diagnosis.findings, [&](const Finding& one) { write_finding(one); });
      json_.new_line();
      json_.key("warnings").array(report.warnings, [&](const auto& text) { json_.string(text); });
      json_.key("leaks_checked").boolean(report.leaks_checked);
      json_.key("damage_checked").boolean(report.damage_checked);
      json_.new_line();
      json_.key("heap").object([&] { write_totals(report.totals); });
      objects("leaks", report.lost, [&](const Lost& lost) { write_lost(lost); });
      json_.new_line();
      if (outcome_.growth) json_.key("growth").object([&] { write_growth(*outcome_.growth); });
      objects("groups", report.groups,
              [&](const Group& group) { write_group(group, group.blocks, group.bytes); });
    });
  }

 private:
  template <class Values, class Members>
  void objects(std::string_view key, const Values& values, const Members& members) {
    json_.key(key).array(values, [&](const auto& value) {
      json_.new_line();
      json_.object([&] { members(value); });
    });
  }

  void write_functions(StackId stack) {
    const Profile& profile = outcome_.allocations.profile;
    json_.key("functions").array(profile.stacks.frames(stack), [&](FrameId id) {
      json_.string(profile.frames[id].function);
    });
  }

  void write_finding(const Finding& finding) {
    json_.key("kind").string(describe(finding.kind));
    json_.key("pid").integer(finding.pid);
    json_.key("tids").array([] {});
    json_.key("text").string(finding.text);
    for (const Finding::Fact& fact : finding.facts) {
      json_.key(fact.name);
      if (const auto* number = std::get_if<int64_t>(&fact.value)) {
        json_.integer(*number);
      } else {
        json_.string(std::get<std::string>(fact.value));
      }
    }
    objects("stacks", finding.stacks, [&](const Finding::Stack& stack) {
      json_.key("role").string(stack.role);
      json_.key("tid").integer(stack.tid);
      write_functions(stack.stack);
    });
  }

  void write_totals(const Totals& totals) {
    const auto if_known = [&](std::string_view key, std::optional<uint64_t> value) {
      value ? json_.key(key).natural(*value) : json_.key(key).null();
    };
    json_.key("arenas").natural(totals.arenas);
    json_.key("blocks").natural(totals.blocks);
    json_.key("bytes").natural(totals.bytes);
    json_.key("mapped_blocks").natural(totals.mapped_blocks);
    json_.key("mapped_bytes").natural(totals.mapped_bytes);
    json_.key("free_bytes").natural(totals.free_bytes);
    if_known("free_resident_bytes", totals.free_resident_bytes);
    json_.key("unread_bytes").natural(totals.unread_bytes);
    if_known("process_bytes", totals.anonymous_bytes);
  }

  void write_group(const Group& group, int64_t blocks, int64_t bytes) {
    json_.key(group.typed ? "type" : "look").string(group.content);
    json_.key("smallest").natural(group.smallest);
    json_.key("largest").natural(group.largest);
    json_.key("blocks").integer(blocks);
    json_.key("bytes").integer(bytes);
  }

  void write_lost(const Lost& lost) {
    write_group(lost.group, lost.group.blocks, lost.group.bytes);
    json_.key("held_blocks").natural(lost.held_blocks);
    json_.key("held_bytes").natural(lost.held_bytes);
    json_.key("certain").boolean(lost.certain);
    json_.key("examples").array(lost.examples, [&](uint64_t address) {
      json_.string(fmt::format("{:#x}", address));
    });
  }

  void write_growth(const Growth& growth) {
    json_.key("duration_ns").integer(growth.span.count());
    json_.key("from_bytes").natural(growth.from_bytes);
    objects("groups", growth.groups, [&](const Grown& grown) {
      write_group(grown.group, grown.blocks, grown.bytes);
      objects("stacks", grown.sources, [&](const Source& source) {
        json_.key("calls").natural(source.calls);
        write_functions(source.stack);
      });
    });
  }

  const Outcome& outcome_;
  JsonWriter json_;
};

}  // namespace

void write_json(const Outcome& outcome, std::ostream& out) {
  JsonReport(outcome, out).write();
  out << '\n';
}

}  // namespace hotstack::heap
