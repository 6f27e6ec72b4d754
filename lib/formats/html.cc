#include "formats/html.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyze/analyze.h"
#include "analyze/job_findings.h"
#include "formats/json_writer.h"
#include "formats/printable.h"
#include "formats/titles.h"
#include "formats/tree.h"
#include "formats/web/assets.h"
#include "os/parse.h"
#include "profile/fold.h"

namespace hotstack {
namespace {

std::string_view home_of_frame(const Profile& profile, const Frame& frame) {
  if (!frame.file.empty()) return base_name(frame.file);
  return frame.module == ModuleId::none ? "" : base_name(profile.modules[frame.module].path);
}

void write_evidence_stack(const Profile& profile, const View& view, const Finding::Stack& stack,
                          std::ostream& out) {
  out << fmt::format("<div><h3>{}, thread {}</h3><ol>", markup_text(stack.role), stack.tid);
  for (const FrameId id : profile.stacks.frames(stack.stack)) {
    const Frame& frame = profile.frames[id];
    if (!view.shows(frame)) continue;
    out << fmt::format("<li>{} <small>{}{}</small></li>", markup_text(frame_label(frame, {})),
                       markup_text(home_of_frame(profile, frame)),
                       frame.line == 0 ? "" : fmt::format(":{}", frame.line));
  }
  if (const StackEnd end = profile.stacks.end(stack.stack); !is_complete(end)) {
    out << fmt::format("<li><small>cut: {}</small></li>", describe(end));
  }
  out << "</ol></div>";
}

void write_page_finding(const Profile& profile, const View& view, const Finding& finding,
                        std::ostream& out) {
  out << fmt::format("<details class=\"finding\"><summary>{}</summary><p>",
                     markup_text(finding.text));
  for (const Finding::Fact& fact : finding.facts) {
    const double* number = std::get_if<double>(&fact.value);
    const std::string value =
        number != nullptr
            ? fmt::format("{:g}", std::round(*number * 100) / 100)
            : std::visit([](const auto& v) { return fmt::format("{}", v); }, fact.value);
    std::string name(fact.name);
    std::ranges::replace(name, '_', ' ');
    out << fmt::format("<span><small>{}</small> {}</span> ", markup_text(name), markup_text(value));
  }
  out << "</p><div class=\"stacks\">";
  for (const Finding::Stack& stack : finding.stacks)
    write_evidence_stack(profile, view, stack, out);
  out << "</div></details>\n";
}

// Those after the first few are folded away, so that the graph stays on the first screen.
template <class Item, class Write>
void write_first_and_rest(const std::vector<Item>& items, std::string_view what, std::ostream& out,
                          const Write& write) {
  constexpr size_t kFirst = 3;
  const bool folds = items.size() > kFirst + 1;
  for (size_t i = 0; i < items.size(); ++i) {
    if (folds && i == kFirst) {
      out << fmt::format("<details class=\"rest\"><summary>{} more {}</summary>\n",
                         items.size() - i, what);
    }
    write(items[i]);
  }
  if (folds) out << "</details>\n";
}

// The findings are markup, so that they show where scripts do not run.
void write_page_findings(const Profile& profile, const View& view, std::ostream& out) {
  const std::vector<Finding> findings = fold_alike(profile, analyze(profile, view));
  write_first_and_rest(findings, "findings", out, [&](const Finding& finding) {
    write_page_finding(profile, view, finding, out);
  });
  write_first_and_rest(profile.warnings, "warnings", out, [&](const std::string& warning) {
    out << fmt::format("<p class=\"warning\">{}</p>\n", markup_text(warning));
  });
  write_page_tree(profile, view,
                  std::ranges::count(findings, FindingKind::outlier, &Finding::kind) > 0, out);
}

int64_t whole_micros(Nanos time) {
  return std::chrono::floor<std::chrono::microseconds>(time).count();
}

void write_page_thread(JsonWriter& json, const Profile& profile, const Thread& thread) {
  json.key("title").string(thread_title(profile, thread));
  json.key("name").string(thread.name);
  json.key("ids").array([&] {
    json.integer(thread.tid);
    if (thread.inner_tid != 0) json.integer(thread.inner_tid);
  });
  int64_t end = 0;
  json.key("runs").array(thread.runs, [&](const Run& run) {
    json.integer(whole_micros(run.start) - end);
    end = whole_micros(run.end());
    json.integer(end - whole_micros(run.start));
    json.natural(run.count);
    json.natural(index_of(run.stack));
    json.natural(static_cast<uint8_t>(run.state));
  });
}

// web/model.js describes this.
void write_page_data(const Profile& profile, const View& view, std::ostream& out) {
  Labeller labeller(profile, view);
  JsonWriter json(out, JsonWriter::Strings::text);
  const auto node_number = [](StackTable::NodeId node) { return static_cast<int32_t>(node); };
  const auto marker = [&](std::string_view text) {
    json.natural(index_of(labeller.intern(std::string(text))));
  };
  json.object([&] {
    json.key("reverse").boolean(view.reverse);
    json.key("byThread").boolean(view.by_thread);
    json.key("timed").boolean(profile.stats.rate > 0);
    json.key("states").array([&] {
      for (uint8_t i = 0; i <= static_cast<uint8_t>(ThreadState::unknown); ++i) {
        json.string(describe(ThreadState{i}));
      }
    });
    json.key("nodes").array(profile.stacks.nodes(), [&](const StackTable::Node& node) {
      json.natural(index_of(labeller.label(node.frame)));
      json.integer(node_number(node.caller));
    });
    json.key("stacks").array(
        profile.stacks.*StackTable::kStacks, [&](const StackTable::Stack& stack) {
          json.integer(node_number(stack.leaf));
          stack.leaf == StackTable::NodeId::none ? marker(label_of_empty_stack(stack.end))
                                                 : json.integer(-1);
          is_complete(stack.end) ? json.integer(-1) : marker(kTruncatedLabel);
        });
    json.key("threads").array(profile.threads, [&](const Thread& thread) {
      if (thread.runs.empty()) return;
      json.new_line();
      json.object([&] { write_page_thread(json, profile, thread); });
    });
    std::vector<std::string_view> homes(labeller.size());
    for (uint32_t i = 0; i < profile.frames.size(); ++i) {
      std::string_view& home = homes[index_of(labeller.label(FrameId{i}))];
      if (home.empty()) home = home_of_frame(profile, profile.frames[FrameId{i}]);
    }
    json.key("homes").array(homes, [&](std::string_view home) { json.string(home); });
    json.key("labels").array([&] {
      for (uint32_t i = 0; i < labeller.size(); ++i) json.string(labeller.text(LabelId{i}));
    });
  });
}

}  // namespace

void write_html_head(std::string_view title, std::ostream& out) {
  out << "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
         "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
         "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
         "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
         "<link rel=\"icon\" href=\"data:,\">\n<title>"
      << markup_text(title) << " – hotstack</title>\n<style>\n"
      << web::kPageCss << "</style>\n<body>\n";
}

void write_html(const Profile& profile, const View& view, const Screen& /*screen*/,
                std::ostream& out) {
  const std::string title = profile_title(profile);
  write_html_head(title, out);
  out << fmt::format("<header><h1>{}</h1><p>{}</p></header>\n", markup_text(title),
                     markup_text(profile_subtitle(profile)));
  write_page_findings(profile, view, out);
  out << web::kPageHtml << "<script id=\"data\" type=\"application/json\">";
  write_page_data(apply_view(profile, view), view, out);
  out << "</script>\n<script>\n"
      << web::kFitJs << web::kModelJs << web::kTreeJs << web::kRowsJs << web::kTimelineJs
      << web::kGraphJs << web::kTableJs << web::kPageJs << "</script>\n";
}

}  // namespace hotstack
