package securityfs

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"plinth.dev/plinth/pkg/reason"
)

// IMA reads the binary IMA log as it grows. It is not safe for concurrent use.
//
// It keeps the file open, because the kernel can only reach an offset of a newly opened one by
// formatting every entry before it.
type IMA struct {
	fs   FS
	file *os.File
}

// IMA returns a reader of the IMA log, which opens it on first use.
func (f FS) IMA() *IMA { return &IMA{fs: f} }

// From returns the log from offset to its end, until the next call. Errors, those of the reader
// included, have the reason NoIMALog.
func (l *IMA) From(offset int64) (io.Reader, error) {
	path := filepath.Join(l.fs.dir, "ima", "binary_runtime_measurements")
	if l.file != nil && !l.isAt(path) {
		l.Close()
	}
	var err error
	if l.file == nil {
		if l.file, err = os.Open(path); err != nil {
			return nil, l.explain(err)
		}
	}
	if _, err := l.file.Seek(offset, io.SeekStart); err != nil {
		return nil, l.explain(err)
	}
	return imaReader{l}, nil
}

func (l *IMA) isAt(path string) bool {
	open, err := l.file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(path)
	return err == nil && os.SameFile(open, named)
}

func (l *IMA) explain(err error) error {
	return l.fs.explain(reason.NoIMALog, "IMA log", "the kernel was built without CONFIG_IMA", err)
}

// Close closes the file. The next From opens it again.
func (l *IMA) Close() {
	if l.file != nil {
		l.file.Close()
		l.file = nil
	}
}

type imaReader struct{ log *IMA }

func (r imaReader) Read(p []byte) (int, error) {
	n, err := r.log.file.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.log.explain(err)
	}
	return n, err
}
