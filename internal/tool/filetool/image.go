package filetool

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"

	"github.com/harness/harness/internal/history"
)

// The largest image that is shown to a model. In base64 it takes 5 MiB.
const (
	MaxImageBytes = 5 << 20 / 4 * 3
	MaxImageSide  = 8000
)

// ErrNotImage is returned by [Image] for content of any other format.
var ErrNotImage = errors.New("it is not a PNG, JPEG, GIF or WebP image")

// Image makes the content of a PNG, JPEG, GIF or WebP file into a picture for
// a model. It judges by the content, never by a file's name.
func Image(content []byte) (history.Image, error) {
	mediaType := imageType(content)
	if mediaType == "" {
		return history.Image{}, ErrNotImage
	}
	if len(content) > MaxImageBytes {
		return history.Image{}, fmt.Errorf("the image has more than %d bytes; make a smaller copy", MaxImageBytes)
	}
	size, err := imageSize(mediaType, bytes.NewReader(content))
	if err != nil {
		return history.Image{}, fmt.Errorf("the image is damaged: %w", err)
	}
	if max(size.Width, size.Height) > MaxImageSide {
		return history.Image{}, fmt.Errorf("the image is %dx%d pixels, and a side has at most %d; make a smaller copy",
			size.Width, size.Height, MaxImageSide)
	}
	return history.Image{MediaType: mediaType, Data: content}, nil
}

func imageType(head []byte) string {
	at := func(offset int, mark string) bool {
		return len(head) >= offset && bytes.HasPrefix(head[offset:], []byte(mark))
	}
	switch {
	case at(0, "\x89PNG\r\n\x1A\n"):
		return "image/png"
	case at(0, "\xFF\xD8\xFF"):
		return "image/jpeg"
	case (at(0, "GIF87a") || at(0, "GIF89a")) && checkText(head) != nil: // a text may start with these words
		return "image/gif"
	case at(0, "RIFF") && at(8, "WEBPVP8"):
		return "image/webp"
	}
	return ""
}

// imageSize reads an image's header. The standard library has no WebP
// decoder, so that format is left for the provider to judge.
func imageSize(mediaType string, r io.Reader) (image.Config, error) {
	switch mediaType {
	case "image/png":
		return png.DecodeConfig(r)
	case "image/jpeg":
		return jpeg.DecodeConfig(r)
	case "image/gif":
		return gif.DecodeConfig(r)
	}
	return image.Config{}, nil
}

func (j *job) readImage(in io.Reader, size int64) error {
	content, err := io.ReadAll(io.LimitReader(in, MaxImageBytes+1))
	if err != nil {
		return err
	}
	img, err := Image(content)
	if err != nil {
		return err
	}
	j.resp.Images = []history.Image{img}
	j.resp.Text = fmt.Sprintf("[%s, %d bytes]", img.MediaType, size)
	return nil
}
