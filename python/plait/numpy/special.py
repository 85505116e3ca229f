def counterpart_of(ufunc): return None
