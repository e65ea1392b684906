#pragma once

#include <map>
#include <string>
#include <string_view>

namespace presto {

struct Point {
  int x = 0;
  int y = 0;
};

struct Paint {
  const char* fill;
  const char* stroke;
  bool dashed = false;
};

struct Font {
  int size;
  const char* colour;
  bool bold = false;
  bool right_aligned = false;
};

// Collects shapes in layers, so that a frame can be drawn once its content has shown how tall it is.
class SvgCanvas {
 public:
  void box(int layer, Point corner, int width, int height, const Paint& paint);
  void curve(int layer, Point from, Point to, const Paint& paint);
  void label(Point baseline, std::string_view words, const Font& font);  // above all layers

  std::string document(int width, int height, std::string_view title) const;

 private:
  std::map<int, std::string> layers_;
  std::string labels_;
};

}  // namespace presto
