// nlohmann-json with this project's limits. Slow to compile: include it in source files, not in headers.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/id_set.hpp"
#include "common/base/json_fwd.hpp"

namespace presto {

inline constexpr int max_json_depth = 16;

// Throws std::exception on bad syntax or nesting deeper than max_json_depth.
Json parse_json(std::string_view bytes);

// The same for Presto's answers, which nest as deeply as a query's types and stages, and hold any double.
Json parse_presto_json(std::string_view bytes);

// Bytes that are not UTF-8, as a path or a device's text may hold, become U+FFFD instead of an exception.
std::string dump_json(const Json& value, int indent = -1);

void to_json(Json& json, const IdSet& set);
void from_json(const Json& json, IdSet& set);

}  // namespace presto

template <typename Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(presto::Json& json, const std::optional<Value>& value) {
    json = value ? presto::Json(*value) : presto::Json(nullptr);
  }
  static void from_json(const presto::Json& json, std::optional<Value>& value) {
    value = json.is_null() ? std::nullopt : std::optional<Value>(json.get<Value>());
  }
};

// Defines to_json and from_json for a struct, field by field. A field that is absent keeps its default.
#define PRESTO_JSON_FIELDS(Type, ...)                                              \
  void to_json(Json& nlohmann_json_j, const Type& nlohmann_json_t) {               \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))       \
  }                                                                                \
  void from_json(const Json& json, Type& value) {                                  \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(PRESTO_JSON_READ_FIELD, __VA_ARGS__)) \
  }
#define PRESTO_JSON_READ_FIELD(field) \
  if (const auto found = json.find(#field); found != json.end()) found->get_to(value.field);

// The same as an array without names, for what crosses between the nodes of one release by the thousand.
#define PRESTO_JSON_ROW(Type, ...)                                               \
  void to_json(Json& json, const Type& value) {                                  \
    json = Json::array();                                                        \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(PRESTO_JSON_PUT_CELL, __VA_ARGS__)) \
  }                                                                              \
  void from_json(const Json& json, Type& value) {                                \
    std::size_t cell = 0;                                                        \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(PRESTO_JSON_GET_CELL, __VA_ARGS__)) \
  }
#define PRESTO_JSON_PUT_CELL(field) json.push_back(Json(value.field));
#define PRESTO_JSON_GET_CELL(field) json.at(cell++).get_to(value.field);
