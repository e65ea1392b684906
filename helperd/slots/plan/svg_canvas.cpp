#include "helperd/slots/plan/svg_canvas.hpp"

#include "common/base/format.hpp"

namespace presto {
namespace {

// Device and file names are arbitrary bytes, and one that is not UTF-8 would void the whole document.
std::string escape_xml(std::string_view words) {
  std::string escaped;
  for (const unsigned char c : words) {
    if (c == '<' || c == '>' || c == '&') {
      escaped += text("&#{};", static_cast<int>(c));
    } else {
      escaped += c < ' ' || c > '~' ? '?' : static_cast<char>(c);
    }
  }
  return escaped;
}

std::string paint_attributes(const Paint& paint) {
  return text(R"(fill="{}" stroke="{}"{})", paint.fill, paint.stroke,
              paint.dashed ? R"( stroke-dasharray="6 4")" : "");
}

}  // namespace

void SvgCanvas::box(int layer, Point corner, int width, int height, const Paint& paint) {
  layers_[layer] += text(R"(<rect x="{}" y="{}" width="{}" height="{}" rx="5" {}/>)", corner.x, corner.y,
                         width, height, paint_attributes(paint)) +
                    '\n';
}

void SvgCanvas::curve(int layer, Point from, Point to, const Paint& paint) {
  layers_[layer] += text(R"(<path d="M{0} {1}C{4} {1} {4} {3} {2} {3}" stroke-width="2" {5}/>)", from.x,
                         from.y, to.x, to.y, (from.x + to.x) / 2, paint_attributes(paint)) +
                    '\n';
}

void SvgCanvas::label(Point baseline, std::string_view words, const Font& font) {
  if (words.empty()) return;
  labels_ += text(R"(<text x="{}" y="{}" font-size="{}" fill="{}"{}{}>{}</text>)", baseline.x, baseline.y,
                  font.size, font.colour, font.bold ? R"( font-weight="bold")" : "",
                  font.right_aligned ? R"( text-anchor="end")" : "", escape_xml(words)) +
             '\n';
}

std::string SvgCanvas::document(int width, int height, std::string_view title) const {
  std::string svg = text(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" "
      "font-family=\"sans-serif\">\n<title>{2}</title>\n<rect width=\"{0}\" height=\"{1}\" "
      "fill=\"white\"/>\n",
      width, height, escape_xml(title));
  for (const auto& [layer, shapes] : layers_) svg += shapes;
  return svg + labels_ + "</svg>\n";
}

}  // namespace presto
