package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/tool/filetool"
	"github.com/harness/harness/internal/volume"
	"github.com/harness/harness/internal/wire"
)

// stdinName is the name of the attachment that holds stdin.
const stdinName = "stdin"

func addAttach(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("attach", nil, "add a text `FILE`, or a PNG, JPEG, GIF or WebP image; - is stdin (repeatable)")
}

// compose makes a request that holds the words of a command line, or stdin for
// "-", attached files, and any other stdin that policy accepts. noun is what an
// error calls the words.
func compose(noun string, words, files []string, policy stdinPolicy) (wire.Request, error) {
	var req wire.Request
	data := []byte(strings.Join(words, " "))
	var err error
	fromStdin := string(data) == "-"
	if i := slices.Index(files, "-"); i >= 0 && (fromStdin || slices.Contains(files[i+1:], "-")) {
		return req, usage("stdin can be read only once, and - is given twice")
	}
	if fromStdin {
		if data, err = readSome(os.Stdin); err != nil {
			return req, fmt.Errorf("read the %s from stdin: %w", noun, cause(err))
		}
	}
	switch req.Text, err = volume.ParseMessage(data); {
	case errors.Is(err, volume.ErrEmpty):
		return req, usage("the %s is empty", noun)
	case err != nil:
		return req, usage("cannot use the %s: %v", noun, err)
	}
	for _, file := range files {
		if err := attach(&req, file); err != nil {
			return req, usage("cannot attach %q: %v", file, cause(err))
		}
	}
	if !fromStdin {
		err = appendStdin(&req, noun, files, policy)
	}
	return req, err
}

// readSome reads one byte more than any text or image may have.
func readSome(r io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, max(volume.MaxFileBytes, filetool.MaxImageBytes)+1))
}

// attach adds the file at path to req, or stdin if path is "-".
func attach(req *wire.Request, path string) error {
	file, name := os.Stdin, stdinName
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close()
		name = path
	}
	data, err := readSome(file)
	if err != nil {
		return err
	}
	return attachData(req, name, data)
}

// attachData adds data to req as an image, or else as a text attachment called name.
func attachData(req *wire.Request, name string, data []byte) error {
	image, err := filetool.Image(data)
	if !errors.Is(err, filetool.ErrNotImage) {
		req.Images = append(req.Images, image)
		return err
	}
	text, err := volume.ParseMessage(data)
	if err != nil {
		return err
	}
	req.Text += wire.Attachment(name, text)
	return nil
}
