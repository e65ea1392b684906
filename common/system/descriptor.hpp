#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "common/base/deadline.hpp"

namespace presto {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    reset(other.release());
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void reset(int number = -1) noexcept;

 private:
  int number_ = -1;
};

// Waits for poll() `events`, a hang-up or an error. False once the deadline has passed.
bool wait_until_ready(int descriptor, short events, const Deadline& deadline);

// For files, pipes and terminals. False, with errno set, on failure.
bool write_all(int descriptor, std::string_view bytes);

// A file in memory, close-on-exec, that holds these bytes. Throws std::system_error.
Descriptor memory_file(const char* name, std::string_view bytes = {});

// From its start, whatever its offset.
std::string whole_content(int file);

// Safe in the fork of a threaded process.
void close_descriptors_from(int first);

}  // namespace presto
