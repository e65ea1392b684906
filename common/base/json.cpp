#include "common/base/json.hpp"

#include <algorithm>
#include <climits>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace presto {
namespace {

// The library's own builders take quadratic time: one searches an object for each new key, and the one that
// can limit the depth searches a list after each object in it.
class JsonBuilder {
 public:
  JsonBuilder(std::size_t max_depth, bool keeps_floats)
      : max_depth_(max_depth), keeps_floats_(keeps_floats) {}

  Json build(std::string_view bytes) {
    Json::sax_parse(bytes, this);
    return std::move(values_.at(0));
  }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(Json::number_integer_t value) { return add(value); }
  bool number_unsigned(Json::number_unsigned_t value) { return add(value); }
  // The library casts a float to whichever integer is asked for, which is undefined where it does not fit.
  // Our own floats are small, so any other becomes null, and reading that as a number throws.
  bool number_float(double value, const std::string& /*digits*/) {
    return keeps_floats_ || (value >= 0 && value <= INT_MAX) ? add(value) : null();
  }
  bool string(std::string& value) { return add(value); }
  bool binary(Json::binary_t& /*value*/) { return null(); }
  bool key(std::string& name) {
    keys_.push_back(name);
    return true;
  }

  bool start_object(std::size_t size) { return start_array(size); }
  bool start_array(std::size_t /*size*/) {
    if (starts_.size() > max_depth_) throw std::length_error("JSON is nested too deeply");
    starts_.push_back(values_.size());
    return true;
  }

  bool end_array() {
    const auto first = values_.begin() + static_cast<std::ptrdiff_t>(starts_.back());
    return close(Json::array_t(std::make_move_iterator(first), std::make_move_iterator(values_.end())));
  }

  bool end_object() {
    const std::size_t count = values_.size() - starts_.back();
    const std::size_t first_key = keys_.size() - count;
    const auto key_of = [&](std::size_t member) -> std::string& { return keys_[first_key + member]; };
    std::vector<std::size_t> members(count);
    std::iota(members.rbegin(), members.rend(), 0);
    // Of equal keys the last counts.
    std::ranges::stable_sort(members, {}, key_of);
    const auto same_key = [&](std::size_t one, std::size_t other) { return key_of(one) == key_of(other); };
    members.erase(std::unique(members.begin(), members.end(), same_key), members.end());
    std::ranges::sort(members);
    Json::object_t object;
    object.reserve(members.size());
    for (const std::size_t member : members)
      object.emplace_back(std::move(key_of(member)), std::move(values_[starts_.back() + member]));
    keys_.resize(first_key);
    return close(std::move(object));
  }

  template <typename Fault>
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Fault& fault) {
    throw fault;
  }

 private:
  template <typename Value>
  bool add(Value&& value) {
    values_.emplace_back(std::forward<Value>(value));
    return true;
  }

  bool close(Json whole) {
    values_.resize(starts_.back());
    starts_.pop_back();
    return add(std::move(whole));
  }

  std::size_t max_depth_;
  bool keeps_floats_;
  std::vector<Json> values_;  // of all lists and objects that are open
  std::vector<std::string> keys_;
  std::vector<std::size_t> starts_;  // where each of those begins in values_
};

}  // namespace

Json parse_json(std::string_view bytes) {
  return JsonBuilder(max_json_depth, false).build(bytes);
}

Json parse_presto_json(std::string_view bytes) {
  constexpr std::size_t max_presto_depth = 1000;  // to copy or print a value takes stack for each level
  return JsonBuilder(max_presto_depth, true).build(bytes);
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void to_json(Json& json, const IdSet& set) {
  json = set.str();
}

void from_json(const Json& json, IdSet& set) {
  auto parsed = IdSet::parse(json.get_ref<const std::string&>());
  if (!parsed) throw std::invalid_argument("not a list of numbers such as 0-5,8");
  set = std::move(*parsed);
}

}  // namespace presto
