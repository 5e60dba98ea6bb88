// SPDX-License-Identifier: GPL-2.0
#include "base/short_names.h"

#include <gtest/gtest.h>
#include <random>
#include <set>

#include "base/text.h"
#include "base/text_width.h"

namespace perfx {
namespace {

using NameList = std::vector<std::string>;

std::string short_name_in(size_t width, const std::string& name) {
    return short_names(NameList{name}, width, "…")[0];
}

TEST(ShortNames, ANameLosesItsPartsInOrderAndOnlyUntilItFits) {
    const std::string name =
        "bool app::Table<std::pair<long, char>, true>::find(char const*) const";
    EXPECT_EQ(short_name_in(69, name), name);
    EXPECT_EQ(short_name_in(68, name),
              "bool app::Table<std::pair<…>, true>::find(char const*) const");
    EXPECT_EQ(short_name_in(59, name), "bool app::Table<…>::find(char const*) const");
    EXPECT_EQ(short_name_in(42, name), "bool app::Table<…>::find(…) const");
    EXPECT_EQ(short_name_in(32, name), "…app::Table<…>::find(…) const");
    EXPECT_EQ(short_name_in(28, name), "…Table<…>::find(…) const");
    EXPECT_EQ(short_name_in(23, name), "…find(…) const");
    EXPECT_EQ(short_name_in(13, name), "…find…");
    EXPECT_EQ(short_name_in(13, "a_function_of_c_with_no_parts"), "a_functi…arts");
}

TEST(ShortNames, TheSignsOfOperatorsAreNoBrackets) {
    for (const std::string sign : {"[]", "()", "<", "<<", ">", ">>=", "->", "<=>", "==", " new"}) {
        const std::string folded = "Map<…>::operator" + sign + "(…)";
        EXPECT_EQ(short_name_in(width_of(folded), "Map<long, long>::operator" + sign + "(long&&)"),
                  folded);
    }
    EXPECT_EQ(short_name_in(20, "Out& std::operator<< <Traits>(Out&, char)"), "…operator<< <…>(…)");
    EXPECT_EQ(short_name_in(25, "app::Path::operator std::string()"), "…operator std::string()");
}

TEST(ShortNames, ScopesInBracketsAndWhatSurroundsTheNameStay) {
    EXPECT_EQ(short_name_in(30, "(anonymous namespace)::run(long, long)"),
              "(anonymous namespace)::run(…)");
    EXPECT_EQ(short_name_in(30, "<Vec<String, Global> as Drop>::drop"), "<Vec<…> as Drop>::drop");
    EXPECT_EQ(short_name_in(24, "github.com/some/db.(*Conn).Query"), "…some/db.(*Conn).Query");
    EXPECT_EQ(short_name_in(20, "[.] app::Table<long>::find(long)+0x1c"), "[.] …find(…)+0x1c");
}

TEST(ShortNames, LookalikesKeepTheWordThatDiffersOrGetANumber) {
    const NameList names = {"Walk<std::string, true>::step(Mode, long)",
                            "Walk<std::string, false>::step(Mode, long)",
                            "Walk<std::string, true>::step(Mode, long)"};
    EXPECT_EQ(short_names(names, 22, "…"),
              (NameList{"Walk<…true>::step(…)", "Walk<…false>::step(…)", "Walk<…true>::step(…)"}));
    EXPECT_EQ(short_names(NameList{"walk(Left_of_the_tree)", "walk(Right_of_the_tree)"}, 14, "…"),
              (NameList{"walk(…) #1", "walk(…) #2"}));
    EXPECT_EQ(short_names(NameList{"log(...)", "log(char const*)"}, 12, "..."),
              (NameList{"log(...)", "log(...) #1"}));
}

TEST(ShortNames, AnyTextsFitAndStayDistinct) {
    const NameList pieces = {"<", ">", "(", ")", "[", "]", "{", "}",        "::",   ", ",
                             " ", ".", "/", "é", "è", "…", "a", "operator", "word", " #1"};
    std::seed_seq seed = {1};
    std::mt19937 random(seed);
    std::set<std::string> distinct;
    while (distinct.size() < 2000) {
        std::string name;
        for (size_t left = random() % 40; left > 0; left--)
            name += pieces[random() % (distinct.size() % 2 == 0 ? pieces.size() : 4)];
        distinct.insert(distinct.size() % 3 == 0 ? "same<" + name + ">::same()" : name);
    }
    const NameList names(distinct.begin(), distinct.end());
    for (const size_t width : {12, 20, 40}) {
        const NameList results = short_names(names, width, "…");
        EXPECT_EQ(std::set(results.begin(), results.end()).size(), names.size());
        for (size_t i = 0; i < names.size(); i++) {
            ASSERT_LE(width_of(results[i]), width) << names[i];
            ASSERT_EQ(printable(results[i]), results[i]) << names[i];
            ASSERT_EQ(results[i] == names[i], width_of(names[i]) <= width) << names[i];
        }
    }
}

}  // namespace
}  // namespace perfx
