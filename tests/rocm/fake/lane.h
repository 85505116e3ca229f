// What a kernel on the host shares with the code that runs it. It includes nothing.
#pragma once

struct FakeLane {
  unsigned block;
  unsigned thread;
  unsigned wavefront;
  void (*barrier)();
  /// Offers a word to the wavefront, and gives the one that the lane `from` has offered.
  unsigned (*exchange)(unsigned from, unsigned word);
};
