package owner

import (
	"os"
	"strings"
)

// bootID differs after a reboot.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
