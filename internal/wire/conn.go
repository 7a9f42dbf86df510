package wire

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// MaxRequest is the size in bytes of the longest request.
const MaxRequest = 64 << 20

const (
	socketName = "socket"
	tokenName  = "token"
)

// Frame is one line from an owner: an update or the response.
type Frame struct {
	Update   *Update   `json:"update,omitzero"`
	Response *Response `json:"response,omitzero"`
}

// Listen opens a run's socket, for the holder of its lock. Clients must present
// the token, since a sandbox may hide the run's files and not its socket.
func Listen(runDir, token string) (*net.UnixListener, error) {
	if err := os.WriteFile(filepath.Join(runDir, tokenName), []byte(token), 0o600); err != nil {
		return nil, err
	}
	Unlink(runDir, token)
	path, done, err := shortPath(runDir)
	if err != nil {
		return nil, err
	}
	defer done()
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, fmt.Errorf("open the run's socket: %w", err)
	}
	l.SetUnlinkOnClose(false)
	return l, os.Chmod(filepath.Join(runDir, socketName), 0o600)
}

// Unlink removes the socket that was opened with a token. It leaves a later
// owner's, which a fenced owner would otherwise cut off from its clients.
func Unlink(runDir, token string) {
	if current, _ := os.ReadFile(filepath.Join(runDir, tokenName)); string(current) == token {
		_ = os.Remove(filepath.Join(runDir, socketName))
	}
}

// Conn is a client's end of one request.
type Conn struct {
	*net.UnixConn
	runDir string
	lines  *jsontext.Decoder
}

// Dial connects to a run's owner.
func Dial(runDir string) (*Conn, error) {
	path, done, err := shortPath(runDir)
	if err != nil {
		return nil, err
	}
	defer done()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	return &Conn{UnixConn: conn, runDir: runDir, lines: jsontext.NewDecoder(conn)}, nil
}

// Send sends the request.
func (c *Conn) Send(req Request) error {
	token, err := os.ReadFile(filepath.Join(c.runDir, tokenName))
	if err != nil {
		return err
	}
	req.Token = string(token)
	line, err := json.Marshal(req)
	if err != nil {
		return err
	}
	var rights []byte
	if len(req.Stdio) == 3 {
		rights = unix.UnixRights(int(req.Stdio[0].Fd()), int(req.Stdio[1].Fd()), int(req.Stdio[2].Fd()))
	}
	if _, _, err := c.WriteMsgUnix(line[:1], rights, nil); err != nil {
		return err
	}
	_, err = c.Write(append(line[1:], '\n'))
	return err
}

// Next reads the owner's next line.
func (c *Conn) Next() (Frame, error) {
	var f Frame
	err := json.UnmarshalDecode(c.lines, &f)
	return f, err
}

// ReadRequest reads a connection's request. The caller closes its Stdio, also after an error.
func ReadRequest(conn *net.UnixConn) (Request, error) {
	var req Request
	first, rights := make([]byte, 1), make([]byte, unix.CmsgSpace(3*4))
	n, rightsLen, _, _, err := conn.ReadMsgUnix(first, rights)
	if err != nil {
		return req, err
	}
	messages, _ := unix.ParseSocketControlMessage(rights[:rightsLen])
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m)
		for _, fd := range fds {
			req.Stdio = append(req.Stdio, os.NewFile(uintptr(fd), "stdio"))
		}
	}
	line := io.MultiReader(bytes.NewReader(first[:n]), io.LimitReader(conn, MaxRequest))
	err = json.UnmarshalDecode(jsontext.NewDecoder(line), &req)
	return req, err
}

// WriteFrame sends one line to a client.
func WriteFrame(w io.Writer, f Frame) error {
	line, err := json.Marshal(f, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}
