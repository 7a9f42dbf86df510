// Package wire carries messages and open files between the owner and a
// helper, over one Unix socket. The socket is also the helper's lifeline: when
// it reads the end of the stream, it ends all its processes.
package wire

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxFrame = 1 << 30
	maxFiles = 3

	bufferFullTimeout = 3 * time.Second
)

// Conn is one end of the socket. Any number of goroutines may send; one may
// receive.
type Conn struct {
	socket  *net.UnixConn
	sending sync.Mutex
	options json.Options
}

// Pair returns the owner's end, and the file that a helper passes to [Adopt].
func Pair() (*Conn, *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|closeOnExec, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, fmt.Errorf("make a socket pair: %w", err)
	}
	far := os.NewFile(uintptr(fds[1]), "lifeline")
	near, err := Adopt(os.NewFile(uintptr(fds[0]), "lifeline"))
	if err != nil {
		far.Close()
		return nil, nil, err
	}
	return near, far, nil
}

// Adopt turns a socket's file into a Conn, and closes the file.
func Adopt(f *os.File) (*Conn, error) {
	defer f.Close()
	c, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	socket, ok := c.(*net.UnixConn)
	if !ok {
		c.Close()
		return nil, fmt.Errorf("%s is not a Unix socket", f.Name())
	}
	return &Conn{socket: socket, options: stringsAsBytes()}, nil
}

// stringsAsBytes sends strings in base64, since paths, arguments and
// environments need not be UTF-8.
func stringsAsBytes() json.Options {
	return json.JoinOptions(
		json.WithMarshalers(json.MarshalToFunc(func(e *jsontext.Encoder, s string) error {
			return e.WriteToken(jsontext.String(base64.StdEncoding.EncodeToString([]byte(s))))
		})),
		json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, s *string) error {
			token, err := d.ReadToken()
			if err != nil {
				return err
			}
			b, err := base64.StdEncoding.DecodeString(token.String())
			*s = string(b)
			return err
		})),
	)
}

// Send writes one message. The receiver gets its own copies of the files.
func (c *Conn) Send[M Request | Reply](message *M, files ...*os.File) error {
	body, err := json.Marshal(message, c.options)
	if err != nil {
		return err
	}
	if len(body) > maxFrame {
		return fmt.Errorf("a message of %d bytes is past the limit of %d", len(body), maxFrame)
	}
	frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	defer runtime.KeepAlive(files)
	c.sending.Lock()
	defer c.sending.Unlock()
	n, err := retryWhileBufferFull(func() (int, error) {
		n, _, err := c.socket.WriteMsgUnix(frame, rights(files), nil)
		return n, err
	})
	if err == nil && n < len(frame) {
		_, err = c.socket.Write(frame[n:])
	}
	return err
}

// retryWhileBufferFull repeats send while it fails with EMSGSIZE, for up to
// bufferFullTimeout. macOS returns that error, instead of blocking, when the
// socket's buffer has no space for the descriptors. Nothing is sent then.
func retryWhileBufferFull(send func() (int, error)) (int, error) {
	deadline := time.Now().Add(bufferFullTimeout)
	for delay := 100 * time.Microsecond; ; delay = min(2*delay, 20*time.Millisecond) {
		n, err := send()
		if n > 0 || !errors.Is(err, syscall.EMSGSIZE) || time.Now().After(deadline) {
			return n, err
		}
		time.Sleep(delay)
	}
}

func rights(files []*os.File) []byte {
	if len(files) == 0 {
		return nil
	}
	fds := make([]int, len(files))
	for i, f := range files {
		fds[i] = int(f.Fd())
	}
	return unix.UnixRights(fds...)
}

// Receive reads one message. The caller closes the files that came with it.
func (c *Conn) Receive[M Request | Reply](message *M) ([]*os.File, error) {
	var size [4]byte
	control := make([]byte, unix.CmsgSpace(4*maxFiles))
	n, controlSize, _, _, err := c.socket.ReadMsgUnix(size[:], control)
	if err != nil {
		return nil, err
	}
	files := filesIn(control[:controlSize])
	body, err := c.readBody(size, n)
	if err == nil {
		err = json.Unmarshal(body, message, c.options)
	}
	if err != nil {
		CloseAll(files)
		return nil, err
	}
	return files, nil
}

// readBody finishes a frame of which the first n bytes are in size.
func (c *Conn) readBody(size [4]byte, n int) ([]byte, error) {
	if _, err := io.ReadFull(c.socket, size[n:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(size[:])
	if length > maxFrame {
		return nil, fmt.Errorf("a message of %d bytes is past the limit of %d", length, maxFrame)
	}
	body := make([]byte, length)
	_, err := io.ReadFull(c.socket, body)
	return body, err
}

func filesIn(control []byte) []*os.File {
	var files []*os.File
	messages, _ := unix.ParseSocketControlMessage(control) // the kernel wrote it
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "received"))
		}
	}
	return files
}

// CloseAll closes every file.
func CloseAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}

// HangUp ends the stream that the other side reads. Replies still arrive.
func (c *Conn) HangUp() { _ = c.socket.CloseWrite() }

// Close closes this end.
func (c *Conn) Close() error { return c.socket.Close() }
