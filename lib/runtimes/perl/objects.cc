#include "runtimes/perl/objects.h"

#include <vector>

#include "runtimes/utf8.h"

namespace hotstack::perl {
namespace {

// SV, which begins with a pointer to its body
constexpr size_t kValueFlags = 12;
constexpr size_t kValueUnion = 16;
enum ValueType : uint8_t { kGlob = 9, kHash = 12, kSub = 13, kFormat = 14 };
constexpr uint32_t kIsReference = 0x800;
constexpr uint32_t kHasExtras = 0x2000000;
// Bodies
constexpr size_t kHashLastBucket = 24;
constexpr size_t kExtrasNameCount = 28;
constexpr size_t kGlobName = 32;
constexpr size_t kGlobPackage = 40;
constexpr size_t kSlotsSub = 16;
constexpr size_t kSubPackage = 32;
constexpr size_t kSubBody = 48;
constexpr size_t kSubGlob = 56;
constexpr size_t kSubFile = 64;
constexpr size_t kSubFlags = 92;
constexpr uint32_t kNamedByKey = 0x8000;
constexpr uint32_t kLexical = 0x10000;
// HEK
constexpr size_t kKeyLength = 4;
constexpr size_t kKeyText = 8;
constexpr char kKeyIsUtf8 = 1;
// OP and COP
constexpr size_t kOpSibling = 8;
constexpr size_t kOpFormerType = 24;
constexpr size_t kOpBits = 32;
constexpr size_t kOpFlags = 34;
constexpr size_t kOpSize = 40;
constexpr size_t kOpFirstChild = 40;
constexpr uint16_t kTypeBits = 0x1ff;
constexpr uint16_t kHasSibling = 1 << 14;
constexpr char kHasChildren = 4;
constexpr size_t kStatementLine = 36;
constexpr size_t kStatementFile = 48;

constexpr uint32_t kLongestKey = 4096;
constexpr size_t kMostOps = 512;

uint32_t flags_of(Reading& reading, Address value) {
  return reading.read<uint32_t>(value + kValueFlags).value_or(0);
}

uint8_t type_of(Reading& reading, Address value) { return flags_of(reading, value) & 0xff; }

// Its bytes, a NUL and its flags.
std::string_view raw_key(Reading& reading, Address key) {
  const auto length = reading.read<uint32_t>(key + kKeyLength);
  if (!length || *length > kLongestKey) return {};
  const std::string_view bytes = reading.nearby(key + kKeyText, *length + 2);
  return !bytes.empty() && bytes[*length] == '\0' ? bytes : std::string_view();
}

std::optional<std::string> identifier(Reading& reading, Address key) {
  const std::string_view raw = raw_key(reading, key);
  if (raw.empty()) return std::nullopt;
  const std::string_view bytes = raw.substr(0, raw.size() - 2);
  if ((raw.back() & kKeyIsUtf8) != 0) return std::string(bytes);
  std::string text;
  for (const unsigned char latin1 : bytes) append_utf8(text, latin1);
  return text;
}

std::optional<std::string> package_name(const Layout& layout, Reading& reading, Address package) {
  constexpr const char* kDeleted = "__ANON__";
  if (package == Address{}) return kDeleted;
  if (type_of(reading, package) != kHash) return std::nullopt;
  if ((flags_of(reading, package) & kHasExtras) == 0) return kDeleted;
  const Address body = reading.pointer(package);
  const Address extras =
      layout.package_names != 0
          ? body + layout.package_names
          : reading.pointer(package + kValueUnion) +
                sizeof(Address) * (reading.pointer(body + kHashLastBucket).value + 1);
  const auto count = reading.read<int32_t>(extras + kExtrasNameCount);
  if (!count) return std::nullopt;
  Address key = reading.pointer(extras);
  if (*count != 0 && key != Address{}) key = reading.pointer(key);
  return key == Address{} ? kDeleted : identifier(reading, key);
}

// A statement's ops are mostly on one page.
std::string_view op_at(Reading& reading, Address op) {
  if (const std::string_view known = reading.at_hand(op, kOpSize); !known.empty()) return known;
  reading.fetch({{op.page(), (op + kOpSize).page() + kPageSize}});
  return reading.nearby(op, kOpSize);
}

template <class Predicate>
std::optional<uint32_t> line_around(const Layout& layout, Reading& reading, Address statement,
                                    const Predicate& is_sought) {
  struct Visit {
    Address op;
    Address statement;
  };
  const auto bits_of = [](std::string_view op) {
    return value_in<uint16_t>(op, kOpBits).value_or(0);
  };
  std::vector<Visit> pending;
  const std::string_view first = op_at(reading, statement);
  if ((bits_of(first) & kHasSibling) != 0)
    pending.push_back({pointer_in(first, kOpSibling), statement});
  for (size_t seen = 0; !pending.empty() && seen < kMostOps; ++seen) {
    Visit visit = pending.back();
    pending.pop_back();
    const std::string_view op = op_at(reading, visit.op);
    if (op.empty()) break;
    const uint16_t type = bits_of(op) & kTypeBits;
    if (type == 0 && value_in<uint64_t>(op, kOpFormerType) == layout.op_statement) {
      visit.statement = visit.op;
    }
    if (is_sought(visit.op, pointer_in(op, 0), type)) {
      return reading.read<uint32_t>(visit.statement + kStatementLine);
    }
    if (seen > 0 && (bits_of(op) & kHasSibling) != 0) {
      pending.push_back({pointer_in(op, kOpSibling), visit.statement});
    }
    if ((op[kOpFlags] & kHasChildren) != 0) {
      pending.push_back({reading.pointer(visit.op + kOpFirstChild), visit.statement});
    }
  }
  return reading.read<uint32_t>(statement + kStatementLine);
}

}  // namespace

std::optional<std::string> sub_name(const Layout& layout, Reading& reading, Address sub) {
  const uint8_t type = type_of(reading, sub);
  const Address body = reading.pointer(sub);
  const auto flags = reading.read<uint32_t>(body + kSubFlags);
  if ((type != kSub && type != kFormat) || !flags) return std::nullopt;
  Address key = reading.pointer(body + kSubGlob);
  Address package = reading.pointer(body + kSubPackage);
  if (key == Address{}) return "(unknown)";
  if ((*flags & kNamedByKey) == 0) {
    if (type_of(reading, key) != kGlob) return std::nullopt;
    const Address glob = reading.pointer(key);
    key = reading.pointer(glob + kGlobName);
    package = reading.pointer(glob + kGlobPackage);
  }
  auto name = identifier(reading, key);
  if (!name || (*flags & kLexical) != 0) return name;
  const auto owner = package_name(layout, reading, package);
  return owner ? std::optional(*owner + "::" + *name) : std::nullopt;
}

std::optional<std::string> sub_file(Reading& reading, Address sub) {
  return reading.text(reading.pointer(reading.pointer(sub) + kSubFile), kLongestKey);
}

Address sub_body(Reading& reading, Address sub) {
  if (type_of(reading, sub) != kSub) return {};
  return reading.pointer(reading.pointer(sub) + kSubBody);
}

Address sub_in(Reading& reading, Address value) {
  if ((flags_of(reading, value) & kIsReference) != 0) value = reading.pointer(value + kValueUnion);
  if (type_of(reading, value) == kGlob) {
    value = reading.pointer(reading.pointer(value + kValueUnion) + kSlotsSub);
  }
  return type_of(reading, value) == kSub ? value : Address{};
}

std::optional<std::string> statement_file(Reading& reading, Address statement, bool threaded) {
  const auto file = reading.read<Address>(statement + kStatementFile);
  if (!file) return std::nullopt;
  if (*file == Address{}) return "";
  if (threaded) return reading.text(*file, kLongestKey);
  // The glob `_<FILE`.
  const std::string_view key =
      raw_key(reading, reading.pointer(reading.pointer(*file) + kGlobName));
  if (!key.starts_with("_<")) return std::nullopt;
  return key.substr(2).data();
}

std::optional<uint32_t> line_at(const Layout& layout, Reading& reading, Address statement,
                                Address op) {
  if (op == Address{}) return reading.read<uint32_t>(statement + kStatementLine);
  return line_around(layout, reading, statement,
                     [&](Address own, Address /*next*/, uint16_t /*type*/) { return own == op; });
}

std::optional<uint32_t> line_before(const Layout& layout, Reading& reading, Address statement,
                                    Address op) {
  return line_around(layout, reading, statement, [&](Address /*own*/, Address next, uint16_t type) {
    return next == op && type != layout.op_scope;
  });
}

}  // namespace hotstack::perl
