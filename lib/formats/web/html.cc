#include "formats/web/html.h"

#include <fmt/format.h>

#include "formats/printable.h"
#include "formats/text/findings.h"
#include "formats/titles.h"
#include "formats/web/assets.h"
#include "formats/web/page_data.h"
#include "formats/web/page_report.h"

namespace hotstack {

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
  // Before the view makes its copy of the profile, since both take much memory.
  const Diagnosis diagnosis = diagnose_for_reader(profile, view);
  const Profile shown = apply_view(profile, view);
  write_page_report(profile, shown, view, diagnosis, out);
  out << web::kPageHtml << "<script id=\"data\" type=\"application/json\">";
  write_page_data(profile, shown, view, out);
  out << "</script>\n<script>\n"
      << web::kFitJs << web::kPatternJs << web::kFiguresJs << web::kModelJs << web::kTreeJs
      << web::kRowsJs << web::kTimelineJs << web::kGraphJs << web::kTableJs << web::kMemoryJs
      << web::kPageJs << "</script>\n";
}

}  // namespace hotstack
