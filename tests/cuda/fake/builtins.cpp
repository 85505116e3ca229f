// Stands in for libnvrtc-builtins, of which only the name matters.
