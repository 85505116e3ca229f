# Makes a test of each C++ sample in some Markdown pages. A comment after a line that prints is what
# it must print, and a line that is said not to compile is left out.
BEGIN { print "#include \"manual/sample_test.h\"" }

/^```cpp/ {
  page = FILENAME
  gsub(/.*\/|\.md$/, "", page)
  gsub(/-/, "_", page)
  printf "TEST_F(Manual, %s_%d) {\n#line %d \"%s\"\n", page, FNR, FNR + 1, FILENAME
  is_inside = 1
  next
}
!is_inside { next }
/^```/ { print "}"; is_inside = 0; next }
/^#include|\/\/ does not compile/ { print ""; next }
/^std::cout << .*; +\/\/ \[/ {
  split(substr($0, 14), parts, /; +\/\/ /)
  printf "EXPECT_EQ(to_string(%s), \"%s\");\n", parts[1], parts[2]
  next
}
{ print }
