"""The default engine: AFOPT (Liu, Lu, Yu, Wang and Xiao, 2003), with bitmaps added."""
