find_package(ZLIB REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

hotstack_library(formats USES analyze os profile LINKS ZLIB::ZLIB)
target_include_directories(hotstack_formats SYSTEM PRIVATE
  "${RAPIDJSON_INCLUDE_DIR}" "${PROTOZERO_INCLUDE_DIR}")
