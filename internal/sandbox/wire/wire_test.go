package wire

import (
	"errors"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
)

func TestASendIsRetriedOnlyWhileTheBufferIsFull(t *testing.T) {
	full := os.NewSyscallError("sendmsg", syscall.EMSGSIZE)
	synctest.Test(t, func(t *testing.T) {
		for name, test := range map[string]struct {
			failure      error
			failureCount int
			expected     error
		}{
			"transient": {full, 5, nil}, "permanent": {full, 1 << 30, syscall.EMSGSIZE}, "another error": {syscall.EPIPE, 1, syscall.EPIPE},
		} {
			attempts := 0
			_, err := retryWhileBufferFull(func() (int, error) {
				if attempts++; attempts <= test.failureCount {
					return 0, test.failure
				}
				return 1, nil
			})
			if !errors.Is(err, test.expected) {
				t.Errorf("%s: got %v after %d attempts, expected %v", name, err, attempts, test.expected)
			}
		}
	})
}
