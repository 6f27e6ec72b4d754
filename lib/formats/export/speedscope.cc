#include "formats/export/speedscope.h"

#include <algorithm>

#include "formats/json/json_writer.h"
#include "formats/titles.h"
#include "profile/views/fold.h"

namespace hotstack {
namespace {

struct SpeedscopeSample {
  StackId stack{};
  uint64_t count = 0;
  Nanos time{};
};

// Runs that differ only in what speedscope cannot show become one.
std::vector<SpeedscopeSample> speedscope_samples(const Thread& thread) {
  std::vector<SpeedscopeSample> samples;
  for (const Run& run : thread.runs) {
    if (samples.empty() || samples.back().stack != run.stack) samples.push_back({run.stack});
    samples.back().count += run.count;
    samples.back().time += run.period * run.count;
  }
  return samples;
}

void write_thread(JsonWriter& json, const Profile& profile, const Thread& thread,
                  Labeller& labeller) {
  // A dump, or text from another tool, has counts and no times.
  const bool timed = profile.stats.rate > 0 && std::ranges::all_of(thread.runs, [](const Run& run) {
                       return run.period > Nanos(0);
                     });
  const auto weight = [&](const SpeedscopeSample& sample) {
    return timed ? in_seconds(sample.time) : static_cast<double>(sample.count);
  };
  const std::vector<SpeedscopeSample> samples = speedscope_samples(thread);
  double total = 0;
  for (const SpeedscopeSample& sample : samples) total += weight(sample);

  json.key("type").string("sampled");
  json.key("unit").string(timed ? "seconds" : "none");
  json.key("startValue").integer(0);
  json.key("endValue").real(total);
  json.key("samples").array(samples, [&](const SpeedscopeSample& sample) {
    json.array(labeller.labels(sample.stack), [&](LabelId id) { json.natural(index_of(id)); });
  });
  json.key("weights").array(samples, [&](const auto& sample) { json.real(weight(sample)); });
}

// The thread that speedscope opens with.
size_t busiest_thread(const std::vector<const Thread*>& threads) {
  std::vector<uint64_t> running(threads.size());
  for (size_t i = 0; i < threads.size(); ++i) {
    for (const Run& run : threads[i]->runs) {
      if (run.state == ThreadState::running) running[i] += run.count;
    }
  }
  return std::ranges::max_element(running) - running.begin();
}

// A label stands for many lines unless the view groups by line, so only then does it get one.
void write_shared_frames(JsonWriter& json, const Profile& profile, const View& view,
                         const Labeller& labeller) {
  std::vector<const Frame*> sources(labeller.size());
  for (uint32_t i = 0; i < profile.frames.size(); ++i) {
    const Frame& frame = profile.frames[FrameId{i}];
    const Frame*& source = sources[index_of(labeller.label(FrameId{i}))];
    if (source == nullptr && !frame.file.empty()) source = &frame;
  }
  json.array([&] {
    for (uint32_t i = 0; i < sources.size(); ++i) {
      json.new_line();
      json.object([&] {
        json.key("name").string(labeller.text(LabelId{i}));
        if (sources[i] == nullptr) return;
        json.key("file").string(sources[i]->file);
        if (view.lines && sources[i]->line != 0) json.key("line").natural(sources[i]->line);
      });
    }
  });
}

}  // namespace

void write_speedscope(const Profile& profile, const View& view, const Screen& /*screen*/,
                      std::ostream& out) {
  const Profile shown = apply_view(profile, view);
  Labeller labeller(shown, view);
  const std::vector<MemberId> ids = process_ids(shown);
  std::vector<const Thread*> threads;
  for (const Thread& thread : shown.threads) {
    if (!thread.runs.empty()) threads.push_back(&thread);
  }
  JsonWriter json(out, JsonWriter::Strings::text);
  json.object([&] {
    json.key("$schema").string("https://www.speedscope.app/file-format-schema.json");
    json.key("exporter").string("hotstack");
    json.key("name").string(profile_title(profile));
    json.key("activeProfileIndex").natural(busiest_thread(threads));
    json.key("profiles").array(threads, [&](const Thread* thread) {
      json.new_line();
      json.object([&] {
        json.key("name").string(thread_title(shown, ids, *thread));
        write_thread(json, shown, *thread, labeller);
      });
    });
    json.key("shared").object(
        [&] { write_shared_frames(json.key("frames"), shown, view, labeller); });
  });
  out << '\n';
}

}  // namespace hotstack
