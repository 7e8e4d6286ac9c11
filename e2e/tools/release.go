package tools

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"plinth.dev/plinth/e2e/process"
)

// release is a download from a tool's maker.
type release struct {
	// folder is the URL that holds both files.
	folder string
	// file is the program, or a .zip or .tar.gz that holds it.
	file string
	// sums is the output of sha256sum, or one bare digest.
	sums string
}

func (s store) fromMaker(ctx context.Context, t Tool) error {
	if t.release == nil {
		return errUnavailable
	}
	want, err := t.release.checksum(ctx)
	if err != nil {
		return err
	}
	url := t.release.folder + "/" + t.release.file
	fmt.Fprintf(s.progress, "Downloading %s into %s\n", url, s.dir)
	data, err := s.download(ctx, url)
	if err != nil {
		return fmt.Errorf("downloading %s: %w", url, err)
	}
	if got := sha256.Sum256(data); !strings.EqualFold(hex.EncodeToString(got[:]), want) {
		return fmt.Errorf("%s has the SHA-256 %x, but %s says %s", url, got, t.release.sums, want)
	}
	program, err := unpack(t.release.file, data, t.Name)
	if err != nil {
		return fmt.Errorf("unpacking %s from %s: %w", t.Name, url, err)
	}
	return publish(s.releaseDir(t), func(partial string) error {
		if err := os.MkdirAll(filepath.Join(partial, "bin"), 0o755); err != nil {
			return err
		}
		out, err := os.OpenFile(filepath.Join(partial, "bin", t.Name), os.O_WRONLY|os.O_CREATE, 0o755)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, program)
		return errors.Join(err, out.Close())
	})
}

func (r *release) checksum(ctx context.Context) (string, error) {
	sums, err := process.Get(ctx, http.DefaultClient, r.folder+"/"+r.sums)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(sums)) {
		if fields := strings.Fields(line); len(fields) == 1 || len(fields) == 2 && fields[1] == r.file {
			return fields[0], nil
		}
	}
	return "", fmt.Errorf("%s/%s has no checksum for %s", r.folder, r.sums, r.file)
}

// download keeps the file in memory, so that nothing unchecked ever reaches the disk.
func (s store) download(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	var data bytes.Buffer
	for shown := time.Now(); ; {
		_, err := io.CopyN(&data, response.Body, 1<<20)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if err != nil || time.Since(shown) > 2*time.Second {
			fmt.Fprintf(s.progress, "  %d of %d MiB\n", data.Len()>>20, max(response.ContentLength, int64(data.Len()))>>20)
			shown = time.Now()
		}
		if err != nil {
			return data.Bytes(), nil
		}
	}
}

// unpack returns the program's bytes. No name in an archive becomes a path.
func unpack(file string, data []byte, program string) (io.Reader, error) {
	switch path.Ext(file) {
	case ".zip":
		archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return nil, err
		}
		return archive.Open(program)
	case ".gz":
		stream, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		for archive := tar.NewReader(stream); ; {
			header, err := archive.Next()
			if err != nil {
				return nil, err
			}
			if header.Typeflag == tar.TypeReg && path.Base(header.Name) == program {
				return archive, nil
			}
		}
	}
	return bytes.NewReader(data), nil
}
