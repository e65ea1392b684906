// How a cluster tells its client the session properties.
#pragma once

#include <string>

namespace presto {

inline constexpr const char* session_variable = "PRESTO_SESSION";  // "a=b,c=d"
// The entry of that list which `up` has put into the user's shell, and which the next cluster does not
// inherit.
inline constexpr const char* added_session_variable = "PRESTO_SESSION_ADDED";

inline constexpr const char* cudf_exchange_property = "native_cudf_exchange_enabled";

inline std::string cudf_exchange_setting() {
  return std::string(cudf_exchange_property) + "=true";
}

}  // namespace presto
