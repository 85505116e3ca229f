#include <plait/plait.h>

#include <iostream>

int main() { std::cout << plait::sum(plait::arange(5) * 2) << '\n'; }
