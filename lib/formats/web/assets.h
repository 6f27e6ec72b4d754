// The files of this folder, which the build puts into the program.
#pragma once

#include <string_view>

namespace hotstack::web {

// These begin the script of both.
extern const std::string_view kFitJs;
extern const std::string_view kPatternJs;
extern const std::string_view kFiguresJs;

// Of the SVG picture.
extern const std::string_view kFlameCss;
extern const std::string_view kFlameJs;

// Of the HTML page. Its scripts are joined into one, in this order.
extern const std::string_view kPageCss;
extern const std::string_view kPageHtml;
extern const std::string_view kModelJs;
extern const std::string_view kTreeJs;
extern const std::string_view kRowsJs;
extern const std::string_view kTimelineJs;
extern const std::string_view kGraphJs;
extern const std::string_view kTableJs;
extern const std::string_view kMemoryJs;
extern const std::string_view kPageJs;

}  // namespace hotstack::web
