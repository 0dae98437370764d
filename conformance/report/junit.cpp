#include "conformance/report/junit.h"

#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "model/base/printable.h"

namespace npusim::conformance {

std::string junit_suite(const std::string& name, std::span<const CaseResult> results) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("testsuites");
  pugi::xml_node suite = root.append_child("testsuite");
  double seconds = 0;
  for (const CaseResult& result : results) {
    const std::string id = printable(result.id);
    pugi::xml_node test = suite.append_child("testcase");
    test.append_attribute("classname") = id.substr(0, id.rfind('/')).c_str();
    test.append_attribute("name") = id.c_str();
    test.append_attribute("time") = fmt::format("{:.4f}", result.seconds).c_str();
    seconds += result.seconds;
    std::string notes;
    for (const std::string& note : result.notes) notes += printable(note) + '\n';
    if (result.passed && !notes.empty()) test.append_child("system-out").text() = notes.c_str();
    if (result.passed) continue;
    const std::string message = printable(result.message);
    pugi::xml_node failure = test.append_child("failure");
    failure.append_attribute("message") = message.substr(0, message.find('\n')).c_str();
    failure.text() = message.c_str();
  }
  for (pugi::xml_node node : {root, suite}) {
    node.append_attribute("name") = name.c_str();
    node.append_attribute("tests") = results.size();
    node.append_attribute("failures") = std::ranges::count(results, false, &CaseResult::passed);
    node.append_attribute("errors") = 0;
    node.append_attribute("time") = fmt::format("{:.4f}", seconds).c_str();
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace npusim::conformance
