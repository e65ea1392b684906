// A client of rtnetlink, in the caller's network namespace. It uses no library, since it also runs in images.
#pragma once

#include <linux/netlink.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/ip_address.hpp"
#include "common/system/descriptor.hpp"

namespace presto {

// The start of `bytes` as a `Value`; zeroes if they are too few.
template <typename Value>
Value netlink_value(std::string_view bytes) {
  Value value{};
  if (bytes.size() >= sizeof value) std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

class NetlinkAttributes {
 public:
  explicit NetlinkAttributes(std::string_view bytes);

  bool has(int type) const { return payloads_.contains(type); }
  std::string bytes(int type) const { return has(type) ? payloads_.at(type) : ""; }
  std::string string(int type) const;
  std::optional<IpAddress> address(int type, int family) const;
  template <typename Value>
  Value number(int type) const {
    return netlink_value<Value>(bytes(type));
  }

 private:
  std::map<int, std::string> payloads_;
};

template <typename Header>
struct NetlinkEntry {
  Header header;
  NetlinkAttributes attributes;
};

// Throws std::system_error if the kernel cannot be asked.
class Netlink {
 public:
  Netlink();

  // The kernel's whole table, for a request such as RTM_GETLINK.
  template <typename Header>
  std::vector<NetlinkEntry<Header>> dump(std::uint16_t type) const {
    return entries<Header>(ask(type, NLM_F_DUMP, std::string(sizeof(Header), '\0')));
  }

  // For a request with one attribute. Nothing if the kernel answers with an error.
  template <typename Header>
  std::optional<NetlinkEntry<Header>> get(std::uint16_t type, const Header& header, std::uint16_t attribute,
                                          std::string_view value) const {
    const nlattr head{static_cast<std::uint16_t>(sizeof head + value.size()), attribute};
    auto found = entries<Header>(ask(type, 0, bytes_of(header) + bytes_of(head) + std::string(value)));
    return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
  }

 private:
  template <typename Value>
  static std::string bytes_of(const Value& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }

  template <typename Header>
  static std::vector<NetlinkEntry<Header>> entries(const std::vector<std::string>& messages) {
    std::vector<NetlinkEntry<Header>> parsed;
    for (const std::string_view message : messages) {
      if (message.size() >= sizeof(Header))
        parsed.push_back({netlink_value<Header>(message), NetlinkAttributes(message.substr(sizeof(Header)))});
    }
    return parsed;
  }

  std::vector<std::string> ask(std::uint16_t type, std::uint16_t flags, const std::string& request) const;

  Descriptor socket_;
};

}  // namespace presto
