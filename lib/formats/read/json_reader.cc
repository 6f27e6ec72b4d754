#include "formats/read/json_reader.h"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <set>

#include "formats/json/json.h"
#include "formats/read/consistency.h"
#include "formats/read/json_slots.h"
#include "profile/merge.h"

namespace hotstack {
namespace {

using slots::Misfit;
using slots::Scalar;

// RapidJSON dictates the names of the methods of these two classes.
// NOLINTBEGIN(readability-identifier-naming)

class JsonSource {
 public:
  using Ch = char;

  explicit JsonSource(Input& input) : input_(input), piece_(input.next()) {}

  char Peek() const { return piece_[next_]; }
  char Take() {
    if (ended()) return 0;
    const char c = piece_[next_++];
    if (c == '\n') {
      ++line_;
      line_start_ = Tell();
    }
    if (next_ == piece_.size()) refill();
    return c;
  }
  size_t Tell() const { return before_ + next_; }
  // Only for parsing in place, which is not asked for.
  char* PutBegin() { return nullptr; }
  void Put(char /*c*/) {}
  size_t PutEnd(char* /*begin*/) { return 0; }

  bool ended() const { return piece_.empty(); }
  void end_token() { token_start_ = Tell(); }
  std::string place() const {
    return fmt::format("line {}, column {}", line_, Tell() - line_start_ + 1);
  }

 private:
  void refill() {
    if (Tell() - token_start_ > kMostTokenBytes) {
      input_.fail(fmt::format("{}: a single value is longer than {} MiB, the limit", place(),
                              kMostTokenBytes >> 20));
    }
    before_ += piece_.size();
    next_ = 0;
    piece_ = input_.next();
  }

  Input& input_;
  std::string piece_;
  size_t next_ = 0;
  size_t before_ = 0;
  size_t line_ = 1;
  size_t line_start_ = 0;
  size_t token_start_ = 0;
};

// Receives the parts of one document, and builds its profile.
class Document : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Document> {
 public:
  Document(const Input& input, JsonSource& source) : input_(input), source_(source) {}

  bool Null() { return put({Scalar::null}); }
  bool Bool(bool value) { return put({Scalar::boolean, value ? "true" : "false"}); }
  bool RawNumber(const char* text, size_t size, bool) {
    return put({Scalar::number, {text, size}});
  }
  bool String(const char* text, size_t size, bool) { return put({Scalar::string, {text, size}}); }
  bool StartObject() { return open(true); }
  bool StartArray() { return open(false); }
  bool EndObject(size_t /*size*/) { return close(); }
  bool EndArray(size_t /*size*/) { return close(); }
  bool Key(const char* text, size_t size, bool /*copy*/) {
    source_.end_token();
    levels_.back().key.assign(text, size);
    if (levels_.size() == 1) {
      for_each_field<Profile>([&](std::string_view name, auto) {
        if (name == levels_[0].key) parts_.insert(name);
      });
    }
    return true;
  }
  // NOLINTEND(readability-identifier-naming)

  // The line, the column and a path such as threads[2].runs.count[7].
  std::string place() const {
    std::string path;
    for (const Level& level : levels_) {
      if (!level.is_object) {
        path += fmt::format("[{}]", level.index);
      } else if (!level.key.empty()) {
        path += fmt::format("{}{:.40}", path.empty() ? "" : ".", level.key);
      }
    }
    return path.empty() ? source_.place() : fmt::format("{} ({:.120})", source_.place(), path);
  }

  Profile finish() {
    if (!ours_ || version_ == 0) {
      input_.fail(
          fmt::format("this JSON is not a saved profile: it lacks {}; save one with -f json",
                      ours_ ? "\"version\"" : "\"format\": \"hotstack\""));
    }
    if (!misfit_.empty()) input_.fail(misfit_);
    for (const std::string_view part : {"stats", "processes", "frames", "tree", "threads"}) {
      if (!parts_.contains(part)) input_.fail(fmt::format("it is damaged: it lacks \"{}\"", part));
    }
    if (const auto fault = find_inconsistency(profile_)) input_.fail(*fault);
    if (samples_ && *samples_ != profile_.samples()) {
      profile_.warnings.push_back(
          fmt::format("{} was saved with {} samples but holds {}: it was edited or damaged",
                      input_.name(), *samples_, profile_.samples()));
    }
    return std::move(profile_);
  }

 private:
  struct Level {
    slots::ContainerPtr container;
    bool is_object = false;
    std::string key;
    size_t index = 0;
  };

  // Until the format and the version are known, a misfit may only mean that they are not ours.
  // The rest of the file is then searched for them.
  template <class Step>
  void attempt(const Step& step) {
    source_.end_token();
    if (!misfit_.empty()) return;
    try {
      step();
    } catch (const Misfit& misfit) {
      misfit_ = fmt::format("{}: {}", place(), misfit.what());
      if (ours_ && version_ != 0) input_.fail(misfit_);
    }
  }

  void put_heading(const std::string& key, const Scalar& value) {
    if (key == "format") ours_ = value.text == "hotstack";
    if (key == "samples") samples_ = parse_integer<uint64_t>(value.text);
    if (key != "version" || value.kind != Scalar::number) return;
    version_ = parse_integer<uint64_t>(value.text.substr(0, value.text.find('.'))).value_or(0);
    if (version_ <= kJsonVersion) return;
    input_.fail(fmt::format(
        "{}: the profile has format version {}, and this hotstack reads up to version {}; use a "
        "newer hotstack",
        source_.place(), version_, kJsonVersion));
  }

  bool put(const Scalar& value) {
    Level& level = levels_.back();
    if (levels_.size() == 1) put_heading(level.key, value);
    attempt([&] { level.container->put(level.key, value); });
    ++level.index;
    return true;
  }

  bool open(bool is_object) {
    if (levels_.size() == kMostNesting) {
      input_.fail(fmt::format("{}: it is nested deeper than {} levels, the limit", source_.place(),
                              kMostNesting));
    }
    slots::ContainerPtr inner;
    attempt([&] {
      inner = levels_.empty() ? slots::open_into(profile_, is_object, budget_)
                              : levels_.back().container->open(levels_.back().key, is_object);
    });
    levels_.push_back({std::move(inner), is_object});
    return true;
  }

  bool close() {
    const slots::ContainerPtr container = std::move(levels_.back().container);
    levels_.pop_back();
    attempt([&] { container->close(); });
    if (!levels_.empty()) ++levels_.back().index;
    return true;
  }

  const Input& input_;
  JsonSource& source_;
  Profile profile_;
  slots::Budget budget_;
  std::vector<Level> levels_;
  std::set<std::string_view> parts_;
  bool ours_ = false;
  uint64_t version_ = 0;
  std::optional<uint64_t> samples_;
  std::string misfit_;
};

Profile read_document(const Input& input, JsonSource& source) {
  if (source.Peek() != '{') {
    input.fail(fmt::format("{}: other text follows the profile; remove it", source.place()));
  }
  Document document(input, source);
  constexpr unsigned kFlags =
      rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseStopWhenDoneFlag;
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(source, document);
  if (result.IsError() && source.ended()) {
    input.fail(fmt::format("it is cut off at {}; copy the file again", document.place()));
  }
  if (result.IsError()) {
    input.fail(fmt::format("the JSON is damaged at {}: {}", document.place(),
                           rapidjson::GetParseError_En(result.Code())));
  }
  return document.finish();
}

}  // namespace

Profile read_json(Input& input) {
  JsonSource source(input);
  rapidjson::SkipWhitespace(source);
  Profile profile = read_document(input, source);
  for (rapidjson::SkipWhitespace(source); !source.ended(); rapidjson::SkipWhitespace(source)) {
    merge_into(profile, read_document(input, source));
  }
  return profile;
}

}  // namespace hotstack
