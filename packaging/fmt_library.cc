// Debian has no static archive of fmt. Its headers hold all of its code, so this file stands in:
// it defines the functions, and the templates that they declare to be in the library.
#include <fmt/format-inl.h>

namespace detail = fmt::detail;

#if FMT_VERSION < 120000
using LocaleRef = detail::locale_ref;
template detail::locale_ref::locale_ref(const std::locale&);
#else
using LocaleRef = fmt::locale_ref;
#endif

template std::locale LocaleRef::get<std::locale>() const;
template char detail::decimal_point_impl<char>(LocaleRef);
template detail::thousands_sep_result<char> detail::thousands_sep_impl<char>(LocaleRef);
template detail::dragonbox::decimal_fp<float> detail::dragonbox::to_decimal<float>(float) noexcept;
template detail::dragonbox::decimal_fp<double> detail::dragonbox::to_decimal<double>(
    double) noexcept;
#if FMT_VERSION < 110000
template void detail::vformat_to<char>(detail::buffer<char>&, fmt::string_view, fmt::format_args,
                                       LocaleRef);
#endif
#if FMT_VERSION < 90000
template int detail::format_float(double, int, detail::float_specs, detail::buffer<char>&);
template int detail::format_float(long double, int, detail::float_specs, detail::buffer<char>&);
template int detail::snprintf_float(double, int, detail::float_specs, detail::buffer<char>&);
template int detail::snprintf_float(long double, int, detail::float_specs, detail::buffer<char>&);
#endif
