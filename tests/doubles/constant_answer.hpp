#pragma once

// Exports a C function that reads none of its arguments and returns `value`.
#define ANSWER(name, value)                                                     \
  extern "C" __attribute__((visibility("default"))) decltype(+(value)) name() { \
    return value;                                                               \
  }
