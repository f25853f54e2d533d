"""What the passes need to know about a kernel; nothing here changes IR."""
