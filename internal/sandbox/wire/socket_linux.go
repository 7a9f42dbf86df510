package wire

import "golang.org/x/sys/unix"

const closeOnExec = unix.SOCK_CLOEXEC
