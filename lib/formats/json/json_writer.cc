#include "formats/json/json_writer.h"

#include <fmt/format.h>
#include <rapidjson/writer.h>

#include <cmath>
#include <utility>

#include "formats/printable.h"
#include "os/parse.h"

namespace hotstack {
namespace {

std::optional<uint8_t> escaped_byte(std::string_view text) {
  if (text.size() < 4 || !text.starts_with("\\x")) return std::nullopt;
  return parse_integer<uint8_t>(text.substr(2, 2), 16);
}

}  // namespace

// An output stream as RapidJSON wants it.
struct JsonSink {
  using Ch = char;

  void Put(char c) {  // NOLINT(readability-identifier-naming)
    if (line_due && c != ',') {
      buffer += '\n';
      line_due = false;
    }
    if (c == '<') {
      buffer += "\\u003C";
    } else if (c == '\x7f') {
      buffer += "\\u007F";
    } else {
      buffer += c;
    }
    if (buffer.size() >= 65536) Flush();
  }
  void Flush() {  // NOLINT(readability-identifier-naming)
    out << buffer;
    buffer.clear();
  }

  // RapidJSON 1.1's ASCII encoding looks for this before it has declared its own.
  // NOLINTNEXTLINE(readability-identifier-naming)
  friend void PutUnsafe(JsonSink& sink, char c) { sink.Put(c); }

  std::ostream& out;
  std::string buffer;
  bool line_due = false;
};

struct JsonWriter::State {
  explicit State(std::ostream& out) : sink{out}, writer(sink) {}

  JsonSink sink;
  rapidjson::Writer<JsonSink, rapidjson::UTF8<>, rapidjson::ASCII<>> writer;
};

JsonWriter::JsonWriter(std::ostream& out, Strings strings)
    : state_(std::make_unique<State>(out)), strings_(strings) {}
JsonWriter::~JsonWriter() = default;

JsonWriter& JsonWriter::key(std::string_view name) {
  string(name);
  return *this;
}

void JsonWriter::string(std::string_view bytes) {
  const std::string text = strings_ == Strings::bytes ? escape_bytes(bytes) : printable(bytes);
  state_->writer.String(text.data(), text.size());
}

void JsonWriter::integer(int64_t value) { state_->writer.Int64(value); }
void JsonWriter::natural(uint64_t value) { state_->writer.Uint64(value); }
void JsonWriter::boolean(bool value) { state_->writer.Bool(value); }
void JsonWriter::null() { state_->writer.Null(); }
void JsonWriter::new_line() { state_->sink.line_due = true; }

void JsonWriter::real(double value) {
  if (std::isfinite(value)) {
    state_->writer.Double(value);
  } else {
    null();
  }
}

void JsonWriter::open(char bracket) {
  bracket == '{' ? state_->writer.StartObject() : state_->writer.StartArray();
}

void JsonWriter::close(char bracket) {
  bracket == '}' ? state_->writer.EndObject() : state_->writer.EndArray();
}

std::string escape_bytes(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const size_t size = character_size(bytes);
    if (size == 0 || escaped_byte(bytes)) {
      text += fmt::format("\\x{:02x}", static_cast<uint8_t>(bytes[0]));
      bytes.remove_prefix(1);
    } else {
      text += bytes.substr(0, size);
      bytes.remove_prefix(size);
    }
  }
  return text;
}

std::string unescape_bytes(std::string_view text) {
  if (text.find('\\') == std::string_view::npos) return std::string(text);
  std::string bytes;
  bytes.reserve(text.size());
  while (!text.empty()) {
    const std::optional<uint8_t> byte = escaped_byte(text);
    bytes += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 4 : 1);
  }
  return bytes;
}

}  // namespace hotstack
