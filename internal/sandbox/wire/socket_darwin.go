package wire

// macOS cannot set the flag as it makes a socket; syscall.ForkLock covers the gap.
const closeOnExec = 0
