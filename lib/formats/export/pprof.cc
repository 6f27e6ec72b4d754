#include "formats/export/pprof.h"

#include <array>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "analyze/analyze.h"
#include "analyze/jobs/job_findings.h"
#include "formats/printable.h"
#include "profile/views/fold.h"

namespace hotstack {
namespace {

using protozero::pbf_writer;

// The numbers of the fields in pprof's profile.proto.
// clang-format off
namespace pb_profile {
enum : uint32_t { sample_type = 1, sample, mapping, location, function, string_table,
                  time_nanos = 9, duration_nanos, period_type, period, comment, default_sample_type };
}
namespace pb_value_type { enum : uint32_t { type = 1, unit }; }
namespace pb_sample { enum : uint32_t { location_id = 1, value, label }; }
namespace pb_label { enum : uint32_t { key = 1, str }; }
namespace pb_mapping {
enum : uint32_t { id = 1, filename = 5, build_id, has_functions, has_filenames, has_line_numbers,
                  has_inline_frames };
}
namespace pb_location { enum : uint32_t { id = 1, mapping_id, line = 4 }; }
namespace pb_line { enum : uint32_t { function_id = 1, line }; }
namespace pb_function { enum : uint32_t { id = 1, name, filename = 4 }; }
// clang-format on

// Repeated fields may be interleaved, so each string, function and location is written when it is
// first needed, and the message is never held whole.
class PprofWriter {
 public:
  PprofWriter(const Profile& profile, const View& view, std::ostream& out)
      : profile_(profile), view_(view), out_(out), frames_(profile.frames.size()) {
    string_id("");
  }

  void write_heading(const std::vector<Finding>& findings) {
    const Stats& stats = profile_.stats;
    write_type(pb_profile::sample_type, "samples", "count");
    if (timed()) {
      write_type(pb_profile::sample_type, "wall", "nanoseconds");
      write_type(pb_profile::sample_type, "cpu", "nanoseconds");
      write_type(pb_profile::period_type, "wall", "nanoseconds");
      write_number(pb_profile::period, static_cast<int64_t>(1e9 / stats.rate));
      write_number(pb_profile::duration_nanos, stats.duration.count());
    }
    write_number(pb_profile::default_sample_type, string_id("samples"));
    write_number(pb_profile::time_nanos, stats.started.count());
    for (const Finding& finding : findings)
      write_number(pb_profile::comment, string_id(finding.text));
    // pprof takes the first mapping for the program. Marked as named, none is looked for on disk.
    for (uint32_t i = 0; i < profile_.modules.size(); ++i) {
      if (profile_.modules[ModuleId{i}].path == main_program()) mapping_id(ModuleId{i});
    }
  }

  void write_thread(const Thread& thread) {
    std::map<std::pair<StackId, ThreadState>, std::array<int64_t, 3>> sums;
    for (const Run& run : thread.runs) {
      std::array<int64_t, 3>& sum = sums[{run.stack, run.state}];
      sum[0] += run.count;
      sum[1] += (run.period * run.count).count();
      sum[2] += run.cpu_time.count();
    }
    const Process& process = profile_.processes[thread.process];
    for (const auto& [key, values] : sums) {
      std::vector<uint64_t> locations = locations_of(key.first);
      if (view_.by_thread) locations.push_back(marker(thread_label(thread)));
      write_message(pb_profile::sample, [&, state = key.second, &sum = values](pbf_writer& sample) {
        sample.add_packed_uint64(pb_sample::location_id, locations.begin(), locations.end());
        sample.add_packed_int64(pb_sample::value, sum.begin(), sum.begin() + (timed() ? 3 : 1));
        add_label(sample, "process", process.name);
        add_label(sample, "pid", process.pid == 0 ? "" : std::to_string(process.pid));
        add_label(sample, "thread", thread.name);
        add_label(sample, "tid", thread.tid == 0 ? "" : std::to_string(thread.tid));
        add_label(sample, "state", state == ThreadState::unknown ? "" : describe(state));
      });
    }
  }

 private:
  struct Line {
    uint64_t function = 0;
    uint32_t number = 0;

    bool operator<(const Line& other) const {
      return std::tie(function, number) < std::tie(other.function, other.number);
    }
  };

  // 0 until they are written.
  struct FrameNumbers {
    uint64_t function = 0;
    uint64_t location = 0;  // of the frame with nothing inlined into it
  };

  bool timed() const { return profile_.stats.rate > 0; }
  std::string_view main_program() const {
    return profile_.processes.empty() ? std::string_view() : profile_.processes[0].executable;
  }

  template <class Fill>
  void write_message(uint32_t field, const Fill& fill) {
    std::string inner;
    pbf_writer message(inner);
    fill(message);
    write_bytes(field, inner);
  }

  void write_bytes(uint32_t field, const std::string& bytes) {
    std::string encoded;
    pbf_writer(encoded).add_bytes(field, bytes);
    out_ << encoded;
  }

  void write_number(uint32_t field, int64_t number) {
    std::string encoded;
    pbf_writer(encoded).add_int64(field, number);
    out_ << encoded;
  }

  void write_type(uint32_t field, std::string_view type, std::string_view unit) {
    write_message(field, [&](pbf_writer& message) {
      message.add_int64(pb_value_type::type, string_id(type));
      message.add_int64(pb_value_type::unit, string_id(unit));
    });
  }

  void add_label(pbf_writer& sample, std::string_view key, std::string_view value) {
    if (value.empty()) return;
    pbf_writer label(sample, pb_sample::label);
    label.add_int64(pb_label::key, string_id(key));
    label.add_int64(pb_label::str, string_id(value));
  }

  // pprof prints its strings to the terminal as they are.
  int64_t string_id(std::string_view text) {
    const size_t known = strings_.size();
    const size_t id = index_of(strings_.intern({std::string(text)}));
    if (id == known) write_bytes(pb_profile::string_table, printable(text));
    return static_cast<int64_t>(id);
  }

  uint64_t mapping_id(ModuleId id) {
    const auto [entry, added] = mappings_.emplace(id, mappings_.size() + 1);
    const uint64_t number = entry->second;
    if (!added) return number;
    const Module module = id == ModuleId::none ? Module{} : profile_.modules[id];
    write_message(pb_profile::mapping, [&](pbf_writer& mapping) {
      mapping.add_uint64(pb_mapping::id, number);
      mapping.add_int64(pb_mapping::filename, string_id(module.path));
      mapping.add_int64(pb_mapping::build_id, string_id(module.build_id));
      for (const uint32_t flag : {pb_mapping::has_functions, pb_mapping::has_filenames,
                                  pb_mapping::has_line_numbers, pb_mapping::has_inline_frames}) {
        mapping.add_bool(flag, true);
      }
    });
    return number;
  }

  // Without a system name, pprof leaves the name as it is.
  uint64_t function_id(std::string_view name, std::string_view file) {
    const std::pair key{string_id(name), string_id(file)};
    const auto [entry, added] = functions_.emplace(key, functions_.size() + 1);
    const uint64_t number = entry->second;
    if (!added) return number;
    write_message(pb_profile::function, [&](pbf_writer& function) {
      function.add_uint64(pb_function::id, number);
      function.add_int64(pb_function::name, key.first);
      function.add_int64(pb_function::filename, key.second);
    });
    return number;
  }

  uint64_t location_id(ModuleId module, const std::vector<Line>& lines) {
    const auto [entry, added] = locations_.emplace(std::pair(module, lines), locations_.size() + 1);
    const uint64_t number = entry->second;
    if (!added) return number;
    write_message(pb_profile::location, [&](pbf_writer& location) {
      location.add_uint64(pb_location::id, number);
      location.add_uint64(pb_location::mapping_id, mapping_id(module));
      for (const Line& line : lines) {
        pbf_writer message(location, pb_location::line);
        message.add_uint64(pb_line::function_id, line.function);
        message.add_int64(pb_line::line, line.number);
      }
    });
    return number;
  }

  uint64_t marker(std::string_view name) {
    return location_id(ModuleId::none, {{function_id(name, "")}});
  }

  // Leaf first. A location holds a function together with those inlined into it.
  std::vector<uint64_t> locations_of(StackId stack) {
    std::vector<uint64_t> locations;
    const std::vector<FrameId> frames = profile_.stacks.frames(stack);
    std::vector<Line> lines;
    for (const FrameId& id : frames) {
      const Frame& frame = profile_.frames[id];
      FrameNumbers& known = frames_[index_of(id)];
      if (known.function == 0) known.function = function_id(frame_label(frame, {}), frame.file);
      lines.push_back({known.function, frame.line});
      if (frame.inlined && &id != &frames.back()) continue;
      const bool alone = lines.size() == 1;
      if (alone && known.location == 0) known.location = location_id(frame.module, lines);
      locations.push_back(alone ? known.location : location_id(frame.module, lines));
      lines.clear();
    }
    const StackEnd end = profile_.stacks.end(stack);
    if (frames.empty()) locations.push_back(marker(label_of_empty_stack(end)));
    if (!is_complete(end)) locations.push_back(marker(kTruncatedLabel));
    return locations;
  }

  const Profile& profile_;
  const View& view_;
  std::ostream& out_;
  Interned<Label, LabelId> strings_;
  std::map<ModuleId, uint64_t> mappings_;
  std::map<std::pair<int64_t, int64_t>, uint64_t> functions_;
  std::map<std::pair<ModuleId, std::vector<Line>>, uint64_t> locations_;
  std::vector<FrameNumbers> frames_;
};

}  // namespace

void write_pprof(const Profile& profile, const View& view, const Screen& /*screen*/,
                 std::ostream& out) {
  const std::vector<Finding> findings = fold_alike(profile, analyze(profile, view));
  const Profile shown = apply_view(profile, view);
  PprofWriter writer(shown, view, out);
  writer.write_heading(findings);
  for (const Thread& thread : shown.threads) writer.write_thread(thread);
}

}  // namespace hotstack
