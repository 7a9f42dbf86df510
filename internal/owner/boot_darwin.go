package owner

import "golang.org/x/sys/unix"

// bootID differs after a reboot.
func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
