// Presto's .properties files. They are read with Java's generous syntax and written as plain `key=value`
// lines and `#` comments, which is all that presto_server and the Java launcher understand. No I/O.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/finding.hpp"
#include "common/model/request.hpp"

namespace presto {

struct PropertyLine {
  std::string key;         // empty for a comment or a blank line
  std::string value;       // as typed, escapes included; or the comment
  int number = 0;          // in the source; 0 for a line of ours
  bool is_faulty = false;  // a finding tells of its value
};

struct Properties {
  std::vector<PropertyLine> lines;  // each key once
  Findings findings;                // these name keys and lines but no value, which may be a secret
  bool plain = true;                // presto_server would read the source as we do

  std::optional<std::string> get(std::string_view key) const;
  void set(const std::string& key, std::string value);  // in place, or else at the end
  void erase(std::string_view key);
  std::string str() const;
};

// "{{ .HeapSizeGb }}", as a config generator's own templates have it.
bool holds_placeholder(std::string_view value);
Finding unfilled_placeholder(const std::string& where);

// Takes any bytes. Of equal keys, the one stays that `engine` would use. `name` is for findings.
// The values of the keys in `replaced` are not judged.
Properties parse_properties(std::string_view bytes, Engine engine, const std::string& name,
                            const std::set<std::string>& replaced = {});

}  // namespace presto
