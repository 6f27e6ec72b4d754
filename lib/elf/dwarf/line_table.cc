#include "elf/dwarf/line_table.h"

#include <dwarf.h>

#include <algorithm>
#include <utility>

namespace hotstack {

struct LineTable::Header {
  bool wide = false;  // offsets have 64 bits
  uint8_t instruction_size = 1;
  int8_t line_base = 0;
  uint8_t line_range = 1;
  uint8_t opcode_base = 1;
  std::string_view operand_counts;

  uint64_t offset(ByteReader& reader) const { return wide ? reader.u64() : reader.u32(); }
};

LineTable::LineTable(const ElfFile& file, DwarfSections& sections, uint64_t offset,
                     std::string_view directory)
    : directory_(directory) {
  ByteReader section(sections.get("line"), offset);
  Header header;
  uint64_t length = section.u32();
  header.wide = length == UINT32_MAX;
  if (header.wide) length = section.u64();
  ByteReader unit(section.take(length));
  if (!read_header(unit, header, sections)) unit.fail();
  run(unit, header, file);
  rows_.shrink_to_fit();
  sequences_.sort();
  damaged_ = !unit.ok();
}

bool LineTable::read_header(ByteReader& unit, Header& header, DwarfSections& sections) {
  const uint16_t version = unit.u16();
  if (version < 2 || version > 5) return false;
  if (version == 5) unit.take(2);  // the sizes of an address and of a segment selector
  ByteReader reader(unit.take(header.offset(unit)));
  header.instruction_size = reader.u8();
  reader.take(version >= 4 ? 2 : 1);  // operations per instruction, and the default of is_stmt
  header.line_base = reader.read<int8_t>();
  header.line_range = reader.u8();
  header.opcode_base = reader.u8();
  if (header.line_range == 0 || header.opcode_base == 0) return false;
  header.operand_counts = reader.take(header.opcode_base - 1);

  if (version == 5) {
    directories_ = read_paths(reader, header, sections);
    files_ = read_paths(reader, header, sections);
    return reader.ok();
  }
  directories_ = {{directory_}};
  for (std::string_view name; !(name = reader.text()).empty();) directories_.push_back({name});
  files_.emplace_back();  // they count from 1
  for (std::string_view name; !(name = reader.text()).empty();) {
    files_.push_back({name, reader.uleb()});
    reader.uleb();  // its time
    reader.uleb();  // its size
  }
  return reader.ok();
}

std::vector<LineTable::Path> LineTable::read_paths(ByteReader& reader, const Header& header,
                                                   DwarfSections& sections) {
  std::vector<std::pair<uint64_t, uint64_t>> columns(reader.u8());
  for (auto& [content, form] : columns) {
    content = reader.uleb();
    form = reader.uleb();
  }
  const std::string_view line_strings = sections.get("line_str");
  std::vector<Path> paths;
  for (uint64_t count = reader.uleb(); count > 0 && !columns.empty() && reader.ok(); --count) {
    Path& path = paths.emplace_back();
    for (const auto& [content, form] : columns) {
      std::string_view text;
      uint64_t number = 0;
      // clang-format off
      switch (form) {
        case DW_FORM_string:    text = reader.text(); break;
        case DW_FORM_line_strp: text = text_at(line_strings, header.offset(reader)); break;
        case DW_FORM_strp:      text = text_at(sections.get("str"), header.offset(reader)); break;
        case DW_FORM_udata:     number = reader.uleb(); break;
        case DW_FORM_data1:     number = reader.u8(); break;
        case DW_FORM_data2:     number = reader.u16(); break;
        case DW_FORM_data4:     number = reader.u32(); break;
        case DW_FORM_data8:     number = reader.u64(); break;
        case DW_FORM_data16:    reader.take(16); break;
        case DW_FORM_block:     reader.take(reader.uleb()); break;
        default:                reader.fail();
      }
      // clang-format on
      if (content == DW_LNCT_path) path.name = text;
      if (content == DW_LNCT_directory_index) path.directory = number;
    }
  }
  return paths;
}

void LineTable::run(ByteReader& program, const Header& header, const ElfFile& file) {
  Row row;
  size_t first = 0;  // of the sequence under way
  const auto emit = [&] {
    if (rows_.size() > first && rows_.back().address == row.address) rows_.pop_back();
    const bool same =
        rows_.size() > first && rows_.back().line == row.line && rows_.back().file == row.file;
    if (!same) rows_.push_back(row);
  };
  const auto end_sequence = [&] {
    if (rows_.size() > first && file.is_code(rows_[first].address)) {
      sequences_.add({rows_[first].address, row.address}, {first, rows_.size()});
      first = rows_.size();
    }
    rows_.resize(first);
    row = {};
  };
  const auto advance = [&](uint64_t steps) { row.address += steps * header.instruction_size; };

  while (!program.empty()) {
    const uint8_t opcode = program.u8();
    if (opcode >= header.opcode_base) {
      const int special = opcode - header.opcode_base;
      advance(special / header.line_range);
      row.line += header.line_base + special % header.line_range;
      emit();
    } else if (opcode == 0) {
      ByteReader extended(program.take(program.uleb()));
      const uint8_t code = extended.u8();
      if (code == DW_LNE_end_sequence) end_sequence();
      if (code == DW_LNE_set_address) row.address = extended.u64();
    } else {
      // clang-format off
      switch (opcode) {
        case DW_LNS_copy:             emit(); break;
        case DW_LNS_advance_pc:       advance(program.uleb()); break;
        case DW_LNS_advance_line:     row.line += program.sleb(); break;
        case DW_LNS_set_file:         row.file = program.uleb(); break;
        case DW_LNS_const_add_pc:     advance((255 - header.opcode_base) / header.line_range); break;
        case DW_LNS_fixed_advance_pc: row.address += program.u16(); break;
        default:
          for (uint8_t left = header.operand_counts[opcode - 1]; left > 0; --left) program.uleb();
      }
      // clang-format on
    }
  }
}

std::optional<LineTable::Row> LineTable::row_at(uint64_t address) const {
  const Sequence* sequence = sequences_.find(address);
  if (sequence == nullptr) return std::nullopt;
  return *std::prev(std::ranges::upper_bound(rows_.begin() + sequence->first + 1,
                                             rows_.begin() + sequence->end, address, {},
                                             &Row::address));
}

std::string LineTable::path_of(uint64_t file) const {
  if (file >= files_.size() || files_[file].name.empty()) return "";
  const auto& [name, directory] = files_[file];
  std::string path(name);
  const auto put_below = [&](std::string_view parent) {
    if (path.starts_with('/') || parent.empty()) return;
    if (path.starts_with("./")) path.erase(0, 2);
    path.insert(0, std::string(parent) + (parent.ends_with('/') ? "" : "/"));
  };
  if (directory < directories_.size()) put_below(directories_[directory].name);
  // Directory 0 is the unit's own, even where it is written as a relative path.
  if (directory != 0) put_below(directory_);
  return path;
}

}  // namespace hotstack
